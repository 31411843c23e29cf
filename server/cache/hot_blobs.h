#ifndef HASRUN_SERVER_CACHE_HOT_BLOBS_H_
#define HASRUN_SERVER_CACHE_HOT_BLOBS_H_

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "hasrun/digest.h"

namespace hasrun {

// The verified bytes of small blobs that are read again and again, as when a
// thousand jobs restore one tree. A digest's bytes never change, so nothing
// here goes stale. It knows nothing of who may read them. Thread-safe.
class HotBlobs {
 public:
  explicit HotBlobs(uint64_t memory_bytes)
      : shard_bytes_(memory_bytes / kShards) {}

  std::optional<std::string> Find(const Digest& digest);
  // Notes a read, and returns whether it is worth keeping the blob. Most are
  // read only once.
  bool WasReadBefore(const Digest& digest);
  // `bytes` have that digest. The oldest make way.
  void Keep(const Digest& digest, absl::string_view bytes);

 private:
  static constexpr size_t kShards = 16;
  struct Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<Digest, std::string> blobs;
    std::deque<Digest> oldest_first;
    uint64_t used_bytes = 0;
    // A few bits of the digests that were read last.
    std::vector<uint16_t> traces;
  };

  Shard& ShardOf(const Digest& digest);

  const uint64_t shard_bytes_;
  std::array<Shard, kShards> shards_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_HOT_BLOBS_H_
