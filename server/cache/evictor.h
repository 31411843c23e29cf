#ifndef HASRUN_SERVER_CACHE_EVICTOR_H_
#define HASRUN_SERVER_CACHE_EVICTOR_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/cache/policy.h"
#include "server/cache/space.h"
#include "server/cache/uploads.h"
#include "server/cache/use_log.h"

namespace hasrun {

// Keeps the store and the namespaces within their room. docs/eviction.md has
// the rules. Thread-safe; calls wait on disk.
class Evictor {
 public:
  Evictor(Storage& storage, Space& space, Copies& copies, Uploads& uploads,
          UseLog& use_log)
      : storage_(storage),
        space_(space),
        copies_(copies),
        uploads_(uploads),
        use_log_(use_log) {}

  // One round. Returns whether another is due soon.
  absl::StatusOr<bool> MakeRoom() ABSL_LOCKS_EXCLUDED(mutex_);

  // Evicts what has gone unused for the maximum age.
  absl::Status EvictAged() ABSL_LOCKS_EXCLUDED(mutex_);

  // Deletes the unneeded blobs whose holds end by `time`. Returns their number.
  absl::StatusOr<uint64_t> ExpireHolds(absl::Time time);

  // Makes calls return early, from now on.
  void Stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

 private:
  // Blobs of evicted entries that stay a moment for their last readers.
  struct Lingering {
    std::string account;
    uint64_t size_bytes = 0;
    absl::Time until;
  };

  absl::Status Relieve(const std::string& account, absl::Time asked)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RelieveInTurn(const std::string& account, absl::Time asked)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Shrink(const std::string& account, const Space::Level& level,
                      uint64_t kept_bytes, absl::Time asked)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns what `account` gains by it, now or soon.
  absl::StatusOr<uint64_t> Evict(const std::string& account,
                                 absl::Span<const Victims::Victim> victims)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t IndexGarbageBytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CompactIfItHelps() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Storage& storage_;
  Space& space_;
  Copies& copies_;
  Uploads& uploads_;
  UseLog& use_log_;
  std::atomic<bool> stopped_ = false;

  absl::Mutex mutex_;
  Space::Measurement measurement_ ABSL_GUARDED_BY(mutex_);
  // By how much the index's estimate of itself fell short after a compaction.
  int64_t index_excess_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Lingering> lingering_ ABSL_GUARDED_BY(mutex_);
  // When an account was last searched without finding enough.
  std::map<std::string, absl::Time> searched_in_vain_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_EVICTOR_H_
