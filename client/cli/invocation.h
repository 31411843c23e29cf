// The start and the end of this process.
#ifndef HASRUN_CLIENT_CLI_INVOCATION_H_
#define HASRUN_CLIENT_CLI_INVOCATION_H_

#include <memory>

#include "absl/status/statusor.h"
#include "client/src/base/environment.h"
#include "client/src/command/signals.h"
#include "client/src/staging/session.h"

namespace hasrun::cli {

struct Invocation {
  // Before hasrun set any of its own.
  Variables caller_variables;
  std::unique_ptr<Session> session;
  std::unique_ptr<Signals> signals;
};

// Call once. It lasts until Exit: taking gRPC down in order would take longer
// than a whole hit.
absl::StatusOr<Invocation*> Begin();

// Prints an error, flushes standard output and ends the process.
[[noreturn]] void Exit(const absl::StatusOr<int>& exit_code);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_INVOCATION_H_
