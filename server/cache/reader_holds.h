#ifndef HASRUN_SERVER_CACHE_READER_HOLDS_H_
#define HASRUN_SERVER_CACHE_READER_HOLDS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/cache/space.h"

namespace hasrun {

// Bounds what the lazy hits of those who may not write can keep from eviction,
// so that they can't leave writers without room. It counts in memory, from the
// daemon's start. Thread-safe.
class ReaderHolds {
 public:
  ReaderHolds(const Storage& storage, const Space& space)
      : storage_(storage), space_(space) {}

  // Counts the blobs, or returns ResourceExhausted if readers would then hold
  // more than their share of the store, or of the namespace's quota.
  absl::Status Admit(const std::string& namespace_name,
                     absl::Span<const Digest> digests);

 private:
  // The blobs that were asked for in one stretch of time.
  struct Period {
    absl::Time start;
    absl::flat_hash_set<std::pair<std::string, Digest>> blobs;
    // By account, as in Space.
    std::map<std::string, uint64_t> size_bytes;
  };

  const Storage& storage_;
  const Space& space_;
  absl::Mutex mutex_;
  std::deque<Period> periods_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_READER_HOLDS_H_
