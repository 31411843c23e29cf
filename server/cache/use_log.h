#ifndef HASRUN_SERVER_CACHE_USE_LOG_H_
#define HASRUN_SERVER_CACHE_USE_LOG_H_

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/index/index.h"

namespace hasrun {

// Gathers hits in memory, so that a lookup never writes. Thread-safe.
class UseLog {
 public:
  // Spans one lookup, from its first read until its hits are recorded.
  class Reading {
   public:
    Reading(UseLog& log, KeySpace space, absl::Time now);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

    // If so, the entry must be answered as a miss.
    bool IsLeaving(absl::string_view namespace_name,
                   const Fingerprint& fingerprint) const;
    void Hit(absl::string_view namespace_name, const Fingerprint& fingerprint);

   private:
    UseLog& log_;
    KeySpace space_;
    absl::Time now_;
    std::map<std::string, std::vector<Fingerprint>, std::less<>> hits_;
  };

  explicit UseLog(Index& index) : index_(index) {}

  // Writes the hits so far to the index.
  absl::Status Flush();

  // Runs `remove` while the entries can't be hit, and after every hit on them
  // has reached the index. Otherwise (1) a lookup could read an entry, (2)
  // eviction find it unused and delete its blobs, and (3) the lookup answer.
  absl::Status WhileLeaving(absl::Span<const EntryId> ids,
                            absl::FunctionRef<absl::Status()> remove);

 private:
  struct Hit {
    std::pair<Fingerprint, KeySpace> key;
    absl::Time time;
  };

  absl::Status Write() ABSL_EXCLUSIVE_LOCKS_REQUIRED(writing_);

  Index& index_;
  absl::Mutex writing_;
  absl::Mutex gate_;
  absl::flat_hash_set<EntryId> leaving_ ABSL_GUARDED_BY(gate_);
  absl::Mutex mutex_;
  std::map<std::string, std::vector<Hit>> hits_ ABSL_GUARDED_BY(mutex_);
  size_t count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_USE_LOG_H_
