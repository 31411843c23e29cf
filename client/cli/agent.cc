#include "client/agent/agent.h"

#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "common/status.h"

namespace hasrun::cli {

absl::StatusOr<int> Agent(Arguments arguments) {
  Flags flags("hasrun agent", "",
              "Serves the cache to another program, on standard input and "
              "output. docs/agent.md has the protocol.");
  ASSIGN_OR_RETURN(const auto operands, flags.Parse(arguments));
  if (!operands.empty()) return InvalidArgument("agent takes no arguments");
  RETURN_IF_ERROR(agent::Serve());
  return 0;
}

}  // namespace hasrun::cli
