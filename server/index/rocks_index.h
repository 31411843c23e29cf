#ifndef HASRUN_SERVER_INDEX_ROCKS_INDEX_H_
#define HASRUN_SERVER_INDEX_ROCKS_INDEX_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/index/index.h"

namespace hasrun {

struct RocksIndexOptions {
  // For its caches and write buffers together.
  uint64_t memory_bytes = uint64_t{384} << 20;
  // How large the whole store may get, or 0: buffers and files are in
  // proportion.
  uint64_t store_bytes = 0;
};

// Opens or creates an index in `directory`, for one process at a time.
absl::StatusOr<std::unique_ptr<Index>> OpenRocksIndex(
    const std::string& directory, const RocksIndexOptions& options = {});

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_ROCKS_INDEX_H_
