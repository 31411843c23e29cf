// A command line as a step.
#ifndef HASRUN_CLIENT_SRC_COMMAND_COMMAND_H_
#define HASRUN_CLIENT_SRC_COMMAND_COMMAND_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/base/environment.h"
#include "client/src/config/settings.h"
#include "client/src/step/work.h"
#include "hasrun/step.h"

namespace hasrun {

struct Command {
  // With an empty recipe.
  Step step;
  std::vector<std::string> arguments;
  // Each KEY=VALUE.
  std::vector<std::string> parameters;
  std::vector<std::string> declared_variables;
  bool declares_standard_input = false;
  RunSettings settings;
  Variables caller_variables;
  // Called before the command's streams, live or replayed, begin.
  std::function<void()> before_output = [] {};
};

// A command, checked and turned into a step.
struct ResolvedCommand {
  Step step;
  // Lacks `compute` and `replay`.
  Work work;
  // What the command gets.
  Variables variables;
};

// NotFound and PermissionDenied are about the program, as in a shell.
absl::StatusOr<ResolvedCommand> ResolveCommand(Session& session,
                                               const Command& command);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_COMMAND_H_
