// A lease is on what was declared, so two users with other config files meet on
// one. Its holder passes on what the command has read so far, and a waiter
// leaves at the first file that it has otherwise.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_PROGRESS_SHARER_H_
#define HASRUN_CLIENT_SRC_OBSERVE_PROGRESS_SHARER_H_

#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/src/observe/filler.h"
#include "client/src/trace/access.h"

namespace hasrun {

// Hashes on a thread of its own, so that the command never waits for it. Those
// digests are needed after the run anyway.
class ProgressSharer {
 public:
  ProgressSharer(const Caller& caller,
                 std::vector<std::string> declared_outputs,
                 std::function<void(std::string)> share);
  ~ProgressSharer();

  void Add(absl::Span<const Access> accesses) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Run() ABSL_LOCKS_EXCLUDED(mu_);
  void Share();

  const Caller& caller_;
  const std::vector<std::string> declared_outputs_;
  const std::function<void(std::string)> share_;
  // The thread's own.
  std::vector<Access> seen_;
  absl::Mutex mu_;
  std::vector<Access> news_ ABSL_GUARDED_BY(mu_);
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  // The adding thread's own.
  size_t added_ = 0;
  std::thread thread_;
};

// What this caller has at the first point where `progress` differs, if any.
std::optional<std::string> FindFirstDifference(const Caller& caller,
                                               absl::string_view progress);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_PROGRESS_SHARER_H_
