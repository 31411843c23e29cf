#ifndef HASRUN_CLIENT_SRC_COMMAND_RUN_COMMAND_H_
#define HASRUN_CLIENT_SRC_COMMAND_RUN_COMMAND_H_

#include "client/src/command/command.h"
#include "client/src/command/signals.h"
#include "client/src/step/explain_step.h"

namespace hasrun {

inline constexpr int kOwnFailure = 125;

struct CommandResult {
  StepResult step;
  // Set for a failure of hasrun's own, or of finding the program.
  absl::Status error;
  // How this process should end: by the signal if there is one.
  int exit_code = 0;
  int signal_number = 0;
};

// Restores the command's result, or runs it on this process's standard streams.
CommandResult RunCommand(Session& session, const Command& command,
                         Signals& signals);

// Whether RunCommand would hit, or why not.
absl::StatusOr<Explanation> ExplainCommand(Session& session,
                                           const Command& command);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_RUN_COMMAND_H_
