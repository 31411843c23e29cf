#ifndef HASRUN_CLIENT_SRC_COMMAND_SIGNALS_H_
#define HASRUN_CLIENT_SRC_COMMAND_SIGNALS_H_

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <thread>

#include "absl/synchronization/mutex.h"

namespace hasrun {

// Takes the signals that would end this process. While a command runs they are
// passed to it. At other times they cancel the work in hand, so that it can
// clean up, and end the process a moment later if it hasn't ended by then.
//
// Create it before any thread, since threads inherit its signal mask.
class Signals {
 public:
  explicit Signals(std::function<void()> cancel);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  // For a child to restore.
  const sigset_t& original_mask() const { return original_mask_; }

  // Calls `start` unless a signal has come, and passes later ones to the
  // process whose id it returns.
  void BeginCommand(const std::function<pid_t()>& start)
      ABSL_LOCKS_EXCLUDED(mu_);
  void EndCommand() ABSL_LOCKS_EXCLUDED(mu_);

  // The last signal taken, or 0.
  int received() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Watch() ABSL_LOCKS_EXCLUDED(mu_);

  const std::function<void()> cancel_;
  sigset_t original_mask_;
  sigset_t taken_;
  mutable absl::Mutex mu_;
  pid_t command_ ABSL_GUARDED_BY(mu_) = 0;
  int received_ ABSL_GUARDED_BY(mu_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  std::thread thread_;
};

// Ends this process as the signal would have, so that a shell's loop stops too.
[[noreturn]] void DieBySignal(int signal_number);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_SIGNALS_H_
