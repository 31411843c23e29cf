#ifndef HASRUN_CLIENT_CLI_PROGRESS_H_
#define HASRUN_CLIENT_CLI_PROGRESS_H_

#include <thread>

#include "absl/synchronization/mutex.h"
#include "client/src/base/activity.h"

namespace hasrun::cli {

// While it lives, keeps one line on a terminal up to date with the bytes hashed
// and moved. Quick work shows nothing, and the line is gone when the work is.
class Progress {
 public:
  explicit Progress(const Activity& activity);
  ~Progress();

  // Call before anything else is written to the terminal.
  void Erase() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Watch() ABSL_LOCKS_EXCLUDED(mu_);
  void Draw(const std::string& line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Activity& activity_;
  absl::Mutex mu_;
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  bool drawn_ ABSL_GUARDED_BY(mu_) = false;
  int busy_ticks_ ABSL_GUARDED_BY(mu_) = 0;
  std::thread thread_;
};

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_PROGRESS_H_
