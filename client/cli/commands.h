// The CLI's commands. Each is a Subcommand's `run`.
#ifndef HASRUN_CLIENT_CLI_COMMANDS_H_
#define HASRUN_CLIENT_CLI_COMMANDS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace hasrun::cli {

using Arguments = absl::Span<const std::string>;

absl::StatusOr<int> Run(Arguments arguments);
absl::StatusOr<int> Explain(Arguments arguments);

absl::StatusOr<int> Has(Arguments arguments);
absl::StatusOr<int> Show(Arguments arguments);
absl::StatusOr<int> List(Arguments arguments);
absl::StatusOr<int> ShowLineage(Arguments arguments);
absl::StatusOr<int> ManageRefs(Arguments arguments);

absl::StatusOr<int> HashPaths(Arguments arguments);
absl::StatusOr<int> Put(Arguments arguments);
absl::StatusOr<int> Get(Arguments arguments);

absl::StatusOr<int> Login(Arguments arguments);
absl::StatusOr<int> Logout(Arguments arguments);
absl::StatusOr<int> WhoAmI(Arguments arguments);
absl::StatusOr<int> Stats(Arguments arguments);

absl::StatusOr<int> Agent(Arguments arguments);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_COMMANDS_H_
