#include "client/src/command/run_command.h"

#include <sys/wait.h>

#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "client/src/base/launch.h"
#include "client/src/command/descriptors.h"
#include "client/src/command/standard_input.h"
#include "client/src/command/stream_relay.h"
#include "client/src/local/path_lock.h"
#include "client/src/step/declared_keying.h"
#include "common/status.h"

namespace hasrun {
namespace {

class CommandRunner {
 public:
  CommandRunner(Session& session, const Command& command,
                ResolvedCommand resolved, Signals& signals)
      : session_(session),
        command_(command),
        resolved_(std::move(resolved)),
        signals_(signals) {}

  CommandResult Run() {
    CommandResult result;
    const absl::Status status = RunAsStep(result.step);
    if (status.ok()) {
      if (session_.activity.cancelled)
        result.signal_number = signals_.received();
      return result;
    }
    result.step.reason = std::string(status.message());
    if (failed_status_ && WIFSIGNALED(*failed_status_)) {
      result.signal_number = WTERMSIG(*failed_status_);
    } else if (failed_status_) {
      result.exit_code = WEXITSTATUS(*failed_status_);
    } else if (absl::IsCancelled(status)) {
      result.signal_number =
          signals_.received() != 0 ? signals_.received() : SIGPIPE;
    } else {
      result.error = status;
      result.exit_code = kOwnFailure;
    }
    return result;
  }

 private:
  absl::Status RunAsStep(StepResult& result) {
    ASSIGN_OR_RETURN(const CommandInput input,
                     command_.declares_standard_input
                         ? CommandInput::Declared(session_)
                         : CommandInput::Undeclared());
    if (input.digest()) {
      resolved_.step.recipe.Add(
          "stdin", "", DescribeContent(Output::Kind::kFile, *input.digest()));
    }
    DeclaredKeying keying(session_, input.kind());
    Work& work = resolved_.work;
    work.replay = [&](const Streams& streams) {
      command_.before_output();
      return ReplayStreams(streams);
    };
    work.compute = [&](const Declaration&, Streams& streams) {
      command_.before_output();
      return Execute(input, streams);
    };
    return RunStep(session_, resolved_.step, work, keying, result);
  }

  absl::StatusOr<std::string> Execute(const CommandInput& input,
                                      Streams& streams) {
    const StrayDescriptors strays(command_.caller_variables);
    ASSIGN_OR_RETURN(const auto relay, StreamRelay::Create(streams));
    Launch launch{resolved_.program,
                  command_.arguments,
                  resolved_.variables,
                  {input.fd(), relay->output_fd(), relay->error_fd()},
                  signals_.original_mask()};
    if (!resolved_.step.outputs.empty()) {
      launch.variables[kOuterStepVariable] =
          absl::BytesToHexString(RandomBytes(8));
    }
    absl::StatusOr<std::unique_ptr<Process>> process =
        absl::CancelledError("interrupted");
    signals_.BeginCommand([&] {
      process = StartChild(launch);
      return process.ok() ? (*process)->id() : 0;
    });
    RETURN_IF_ERROR(process.status());
    relay->Start();
    const absl::StatusOr<int> wait_status = (*process)->Wait();
    signals_.EndCommand();
    const StreamRelay::Ending ending = relay->Finish();
    RETURN_IF_ERROR(wait_status.status());

    // These come first, since they may be why the command failed.
    RETURN_IF_ERROR(input.CheckNotRead());
    if (!absl::IsCancelled(ending.delivery)) RETURN_IF_ERROR(ending.delivery);
    if (*wait_status != 0) return CommandFailed(*wait_status);
    // A command may answer a signal by stopping early, and still exit with 0.
    if (signals_.received() != 0) return "the command was sent a signal";
    if (!ending.delivery.ok()) return std::string(ending.delivery.message());
    if (input.Changed(session_)) return "standard input changed during the run";
    return ending.incomplete.empty() ? strays.FindUse() : ending.incomplete;
  }

  absl::Status CommandFailed(int wait_status) {
    failed_status_ = wait_status;
    return WIFSIGNALED(wait_status)
               ? FailedPrecondition("the command was ended by signal ",
                                    WTERMSIG(wait_status))
               : FailedPrecondition("the command exited with ",
                                    WEXITSTATUS(wait_status));
  }

  Session& session_;
  const Command& command_;
  ResolvedCommand resolved_;
  Signals& signals_;
  std::optional<int> failed_status_;
};

int ExitCodeFor(const absl::Status& unresolved) {
  if (absl::IsNotFound(unresolved)) return kNotFound;
  return absl::IsPermissionDenied(unresolved) ? kCannotExecute : kOwnFailure;
}

}  // namespace

CommandResult RunCommand(Session& session, const Command& command,
                         Signals& signals) {
  absl::StatusOr<ResolvedCommand> resolved = ResolveCommand(session, command);
  if (!resolved.ok()) {
    return {{.reason = std::string(resolved.status().message())},
            resolved.status(),
            ExitCodeFor(resolved.status())};
  }
  return CommandRunner(session, command, *std::move(resolved), signals).Run();
}

}  // namespace hasrun
