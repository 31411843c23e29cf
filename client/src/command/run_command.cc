#include "client/src/command/run_command.h"

#include <sys/wait.h>

#include <optional>
#include <utility>

#include "client/src/base/launch.h"
#include "client/src/base/paths.h"
#include "client/src/command/descriptors.h"
#include "client/src/command/standard_input.h"
#include "client/src/command/stream_relay.h"
#include "client/src/local/outer_steps.h"
#include "client/src/observe/observed_keying.h"
#include "client/src/observe/pointer_rules.h"
#include "client/src/step/declared_keying.h"
#include "client/src/step/outside_paths.h"
#include "client/src/step/step_runner.h"
#include "client/src/trace/system_calls.h"
#include "client/src/trace/traced_process.h"
#include "common/status.h"

namespace hasrun {
namespace {

class CommandRunner {
 public:
  CommandRunner(Session& session, const Command& command,
                ResolvedCommand resolved)
      : session_(session), command_(command), resolved_(std::move(resolved)) {}

  CommandResult Run(Signals& signals) {
    signals_ = &signals;
    CommandResult result;
    const absl::Status status = RunAsStep(result.step);
    if (status.ok()) {
      if (session_.activity.cancelled)
        result.signal_number = signals_->received();
      return result;
    }
    result.step.reason = std::string(status.message());
    if (failed_status_ && WIFSIGNALED(*failed_status_)) {
      result.signal_number = WTERMSIG(*failed_status_);
    } else if (failed_status_) {
      result.exit_code = WEXITSTATUS(*failed_status_);
    } else if (absl::IsCancelled(status)) {
      result.signal_number =
          signals_->received() != 0 ? signals_->received() : SIGPIPE;
    } else {
      result.error = status;
      result.exit_code = kOwnFailure;
    }
    return result;
  }

  absl::StatusOr<Explanation> Explain() {
    ASSIGN_OR_RETURN(Keying * keying, Prepare());
    return ExplainStep(session_, resolved_.step, resolved_.work, *keying);
  }

 private:
  absl::StatusOr<Keying*> Prepare() {
    ASSIGN_OR_RETURN(input_, command_.declares_standard_input
                                 ? CommandInput::Declared(session_)
                                 : CommandInput::Undeclared());
    Recipe& recipe = resolved_.step.recipe;
    if (input_.digest())
      recipe.Add("stdin", "",
                 DescribeContent(Output::Kind::kFile, *input_.digest()));
    if (!command_.settings.observe)
      return &declared_.emplace(session_, input_.kind());
    observed_.emplace(session_, ObservedKeying::Subject{
                                    command_.settings, resolved_.variables,
                                    command_.declared_variables,
                                    command_.arguments, input_.kind()});
    const absl::Status added = observed_->AddUpFront(recipe);
    if (!added.ok()) resolved_.work.uncacheable = std::string(added.message());
    return &*observed_;
  }

  absl::Status RunAsStep(StepResult& result) {
    ASSIGN_OR_RETURN(Keying * keying, Prepare());
    Work& work = resolved_.work;
    work.replay = [&](const Streams& streams) {
      command_.before_output();
      return ReplayStreams(streams);
    };
    work.compute = [&](const Declaration& declaration, Streams& streams) {
      command_.before_output();
      return Execute(declaration, streams);
    };
    return RunStep(session_, resolved_.step, work, *keying, result);
  }

  absl::StatusOr<std::string> Execute(const Declaration& declaration,
                                      Streams& streams) {
    const StrayDescriptors strays(command_.caller_variables);
    ASSIGN_OR_RETURN(const auto relay, StreamRelay::Create(streams));
    Launch launch{command_.arguments,
                  resolved_.variables,
                  {input_.fd(), relay->output_fd(), relay->error_fd()},
                  signals_->original_mask()};
    // Under observation, an inner hasrun only executes its command.
    if (!observed_) launch.variables[kOuterStepsVariable] = OuterSteps();
    absl::StatusOr<std::unique_ptr<Process>> process =
        absl::CancelledError("interrupted");
    signals_->BeginCommand([&] {
      process = observed_
                    ? StartObserved(launch, declaration.recipe.fingerprint())
                    : StartChild(launch);
      return process.ok() ? (*process)->id() : 0;
    });
    RETURN_IF_ERROR(process.status());
    relay->Start();
    const absl::StatusOr<int> wait_status = (*process)->Wait();
    signals_->EndCommand();
    const StreamRelay::Ending ending = relay->Finish();
    RETURN_IF_ERROR(wait_status.status());

    // These come first, since they may be why the command failed.
    RETURN_IF_ERROR(input_.CheckNotRead());
    if (!absl::IsCancelled(ending.delivery)) RETURN_IF_ERROR(ending.delivery);
    if (*wait_status != 0) return CommandFailed(*wait_status);
    // A command may answer a signal by stopping early, and still exit with 0.
    if (signals_->received() != 0) return "the command was sent a signal";
    if (!ending.delivery.ok()) return std::string(ending.delivery.message());
    if (input_.Changed(session_))
      return "standard input changed during the run";
    return ending.incomplete.empty() ? strays.FindUse() : ending.incomplete;
  }

  absl::StatusOr<std::unique_ptr<Process>> StartObserved(
      const Launch& launch, const Fingerprint& declared) {
    return StartTraced(launch, session_.local_directory,
                       {[this](std::vector<Access> accesses) {
                          observed_->Record(std::move(accesses));
                        },
                        [this, declared](const Access& access) {
                          return GiveWayToFiles(session_, declared, access);
                        }});
  }

  absl::Status CommandFailed(int wait_status) {
    failed_status_ = wait_status;
    const absl::Status failed =
        WIFSIGNALED(wait_status)
            ? FailedPrecondition("the command was ended by signal ",
                                 WTERMSIG(wait_status))
            : FailedPrecondition("the command exited with ",
                                 WEXITSTATUS(wait_status));
    // Being observed may be why.
    const absl::Status seen =
        observed_ ? observed_->CheckAllSeen() : absl::OkStatus();
    return seen.ok() ? failed : Annotate(seen, failed.message());
  }

  Session& session_;
  const Command& command_;
  ResolvedCommand resolved_;
  Signals* signals_ = nullptr;
  CommandInput input_;
  std::optional<DeclaredKeying> declared_;
  std::optional<ObservedKeying> observed_;
  std::optional<int> failed_status_;
};

// The step around this one is observed, and sees all that the command does.
CommandResult RunInsideStep(const Session& session, const Command& command,
                            const ResolvedCommand& resolved,
                            const Signals& signals) {
  if (std::ranges::any_of(command.step.inputs, IsOutsidePath) ||
      std::ranges::any_of(command.step.outputs, IsOutsidePath)) {
    return {{},
            InvalidArgument("a step inside an observed one can't have objects "
                            "in S3; give the outer step --no-observe"),
            kOwnFailure};
  }
  for (const std::string& output : command.step.outputs) {
    const std::string path =
        session.workspace.PathOf(session.workspace.NameFor(output));
    const absl::Status made = MakeDirectories(
        output.ends_with('/') ? path : std::string(ParentOf(path)));
    if (!made.ok()) return {{}, made, kOwnFailure};
  }
  Launch{
      command.arguments, resolved.variables, {0, 1, 2}, signals.original_mask()}
      .Execute();
}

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
  if (IsUnderFilter())
    return RunInsideStep(session, command, *resolved, signals);
  return CommandRunner(session, command, *std::move(resolved)).Run(signals);
}

absl::StatusOr<Explanation> ExplainCommand(Session& session,
                                           const Command& command) {
  ASSIGN_OR_RETURN(ResolvedCommand resolved, ResolveCommand(session, command));
  return CommandRunner(session, command, std::move(resolved)).Explain();
}

}  // namespace hasrun
