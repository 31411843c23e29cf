#ifndef HASRUN_CLIENT_CLI_RUN_FLAGS_H_
#define HASRUN_CLIENT_CLI_RUN_FLAGS_H_

#include <string>

#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/src/command/command.h"

namespace hasrun::cli {

// The command line of `run`.
struct RunRequest {
  Invocation* invocation = nullptr;
  Command command;
  std::string report_path;
  bool quiet = false;
};

// Adds `run`'s options to any that `flags` has, parses, and begins the
// invocation.
absl::Status ParseRunRequest(Flags& flags, Arguments arguments,
                             RunRequest& request);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_RUN_FLAGS_H_
