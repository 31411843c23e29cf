// Being a daemon process.
#ifndef HASRUN_SERVER_PROCESS_H_
#define HASRUN_SERVER_PROCESS_H_

#include "absl/status/status.h"
#include "server/options.h"

namespace hasrun {

// Runs a daemon until SIGTERM or SIGINT, or until it has been idle for long
// enough. Call it before any thread is started. Fails as Daemon::Start does.
absl::Status RunDaemon(const DaemonOptions& options);

}  // namespace hasrun

#endif  // HASRUN_SERVER_PROCESS_H_
