#include "client/cli/invocation.h"

#include <unistd.h>

#include <cstdio>

#include "client/cli/printing.h"
#include "client/src/command/run_command.h"
#include "common/status.h"

namespace hasrun::cli {
namespace {

Invocation& TheInvocation() {
  static auto* const kInvocation = new Invocation;
  return *kInvocation;
}

}  // namespace

absl::StatusOr<Invocation*> Begin() {
  Invocation& invocation = TheInvocation();
  invocation.caller_variables = CurrentVariables();
  SilenceTransportLog();
  ASSIGN_OR_RETURN(invocation.session, Session::Open(""));
  invocation.signals =
      std::make_unique<Signals>([&] { invocation.session->remote.Cancel(); });
  return &invocation;
}

void Exit(const absl::StatusOr<int>& exit_code) {
  absl::Status status = exit_code.status();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    if (errno == EPIPE) DieBySignal(SIGPIPE);
    status.Update(ERRNO_ERROR("writing to standard output"));
  }
  if (status.ok()) _exit(*exit_code);
  const Signals* signals = TheInvocation().signals.get();
  if (signals != nullptr && signals->received() != 0)
    DieBySignal(signals->received());
  Tell(status.message());
  _exit(kOwnFailure);
}

}  // namespace hasrun::cli
