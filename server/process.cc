#include "server/process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "common/status.h"
#include "common/units.h"
#include "server/daemon.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

void TuneProcess() {
  umask(077);
  // gRPC's own log has another format, and a line for each failed handshake.
  setenv("GRPC_VERBOSITY", "NONE", 0);
  // Debian's Abseil would keep a graph of all locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Messages of a few MiB come and go all the time. Mapping fresh pages for
  // each would cost more than copying it.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Most threads wait on disk. Each arena would keep its own free memory.
  mallopt(M_ARENA_MAX, static_cast<int>(std::thread::hardware_concurrency()));
}

// Returns why to stop.
std::string AwaitStop(const Daemon& daemon, const sigset_t& signals,
                      absl::Duration idle_exit) {
  while (true) {
    const absl::Duration left = idle_exit - daemon.IdleTime();
    if (left <= absl::ZeroDuration()) {
      return absl::StrCat("idle for ", FormatElapsed(idle_exit));
    }
    const timespec timeout = absl::ToTimespec(std::min(left, absl::Hours(1)));
    const int received = sigtimedwait(&signals, nullptr, &timeout);
    if (received > 0) return received == SIGINT ? "SIGINT" : "SIGTERM";
  }
}

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  TuneProcess();
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // Whoever read the log may have gone.
  std::signal(SIGPIPE, SIG_IGN);

  ASSIGN_OR_RETURN(const auto daemon, Daemon::Start(options));
  if (const std::string address = daemon->MetricsAddress(); !address.empty()) {
    Log(Severity::kInfo,
        absl::StrCat("metrics are at http://", address, "/metrics"));
  }
  for (const std::string& address : daemon->addresses()) {
    Log(Severity::kInfo, absl::StrCat("listening on ", address));
  }
  const std::string reason = AwaitStop(*daemon, signals, options.idle_exit);
  Log(Severity::kInfo, absl::StrCat("stopping: ", reason));
  return absl::OkStatus();
}

}  // namespace hasrun
