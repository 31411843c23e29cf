#include "client/src/command/signals.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <utility>

namespace hasrun {
namespace {

constexpr absl::Duration kCleanUpTime = absl::Seconds(1);
// Only wakes the thread to stop. By default it does nothing.
constexpr int kWakeSignal = SIGWINCH;

}  // namespace

Signals::Signals(std::function<void()> cancel) : cancel_(std::move(cancel)) {
  sigemptyset(&taken_);
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    // One that the caller ignores, as nohup does, stays ignored.
    struct sigaction action;
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&taken_, number);
  }
  sigaddset(&taken_, kWakeSignal);
  sigset_t blocked = taken_;
  // A closed pipe or a file size limit is then a failed write, with a message.
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &original_mask_);
  thread_ = std::thread([this] { Watch(); });
}

Signals::~Signals() {
  {
    const absl::MutexLock lock(&mu_);
    stopping_ = true;
  }
  pthread_kill(thread_.native_handle(), kWakeSignal);
  thread_.join();
}

void Signals::BeginCommand(const std::function<pid_t()>& start) {
  const absl::MutexLock lock(&mu_);
  if (received_ == 0) command_ = start();
}

void Signals::EndCommand() {
  const absl::MutexLock lock(&mu_);
  command_ = 0;
}

int Signals::received() const {
  const absl::MutexLock lock(&mu_);
  return received_;
}

void Signals::Watch() {
  while (true) {
    siginfo_t info;
    const int number = sigwaitinfo(&taken_, &info);
    const absl::MutexLock lock(&mu_);
    if (stopping_) return;
    if (number <= 0 || number == kWakeSignal) continue;
    received_ = number;
    if (command_ > 0) {
      // A key at the terminal reaches the whole process group by itself.
      const bool typed = info.si_code == SI_KERNEL && number != SIGHUP;
      if (!typed) kill(command_, number);
      continue;
    }
    cancel_();
    if (!mu_.AwaitWithTimeout(absl::Condition(&stopping_), kCleanUpTime)) {
      DieBySignal(number);
    }
    return;
  }
}

void DieBySignal(int signal_number) {
  // The command has left its own core file, if any.
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal_number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal_number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal_number);
  _exit(128 + signal_number);
}

}  // namespace hasrun
