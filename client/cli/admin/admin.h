// The commands under `hasrun admin`. Each is a Subcommand's `run`.
#ifndef HASRUN_CLIENT_CLI_ADMIN_ADMIN_H_
#define HASRUN_CLIENT_CLI_ADMIN_ADMIN_H_

#include "client/cli/commands.h"

namespace hasrun::cli {

absl::StatusOr<int> Admin(Arguments arguments);

absl::StatusOr<int> TokenCommand(Arguments arguments);

absl::StatusOr<int> ListUse(Arguments arguments);
absl::StatusOr<int> Evict(Arguments arguments);
absl::StatusOr<int> Pin(Arguments arguments);
absl::StatusOr<int> Unpin(Arguments arguments);

absl::StatusOr<int> Collect(Arguments arguments);
absl::StatusOr<int> Check(Arguments arguments);
absl::StatusOr<int> Backup(Arguments arguments);
absl::StatusOr<int> Quota(Arguments arguments);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_ADMIN_ADMIN_H_
