#ifndef HASRUN_SERVER_CACHE_OPTIONS_H_
#define HASRUN_SERVER_CACHE_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/pacer.h"

namespace hasrun {

enum class EvictionPolicy {
  // Keeps what saves the most compute per byte, and forgets old hits.
  kCost,
  // Keeps what was used last.
  kLru,
};

struct EvictionOptions {
  // What the data directory may take on disk; 0 for no limit but the disk's.
  uint64_t max_size_bytes = 0;
  // What to leave free on the disk. If unset, 1 GiB, or a twentieth of a disk
  // under 20 GiB.
  std::optional<uint64_t> min_free_bytes;
  EvictionPolicy policy = EvictionPolicy::kCost;
  // Entries that go unused for this long are evicted, even if there is room.
  absl::Duration max_age = absl::InfiniteDuration();
};

struct CacheOptions {
  EvictionOptions eviction;
  Compression compression = Compression::kAuto;
  // For the small blobs that are read most.
  uint64_t hot_blob_bytes = uint64_t{256} << 20;
  // How long a publisher has between an upload and its entry.
  absl::Duration hold = absl::Hours(1);
  // How long a lazy hit may put off fetching its outputs.
  absl::Duration lazy_hold = absl::Hours(24);
  std::function<absl::Time()> clock = absl::Now;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_OPTIONS_H_
