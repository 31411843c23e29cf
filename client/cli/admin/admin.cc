#include "client/cli/admin/admin.h"

#include "client/cli/flags.h"

namespace hasrun::cli {

absl::StatusOr<int> Admin(Arguments arguments) {
  static constexpr Subcommand kAdminCommands[] = {
      {"token", "Create, list and revoke tokens", TokenCommand},
      {"ls", "List results with their size, hits and pins", ListUse},
      {"evict", "Remove results", Evict},
      {"pin", "Keep results from eviction", Pin},
      {"unpin", "Let pinned results be evicted again", Unpin},
      {"quota", "Show namespaces, or set one's quota and read-through", Quota},
      {"gc", "Delete what nothing needs, now", Collect},
      {"check", "Look for damage, and repair it", Check},
      {"backup", "Copy the store while it serves", Backup},
  };
  return Dispatch("hasrun admin", kAdminCommands, arguments);
}

}  // namespace hasrun::cli
