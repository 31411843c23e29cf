#ifndef HASRUN_CLIENT_SRC_STEP_RESTORE_ENTRY_H_
#define HASRUN_CLIENT_SRC_STEP_RESTORE_ENTRY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"

namespace hasrun {

// The output that holds the files which a step wrote without declaring them: a
// tree to lay over the workspace.
inline constexpr char kUndeclaredOutputs[] = ".";

// Restores an entry's outputs under their own names, below `directory` or else
// the workspace: those in `names`, or all. The names are someone else's data,
// so none may lead out of there. Returns where any files of the user's went.
absl::StatusOr<std::vector<std::string>> RestoreEntry(
    Session& session, const Entry& entry, absl::Span<const std::string> names,
    const std::string& directory);

// The same for an entry that has just been looked up.
absl::StatusOr<std::vector<std::string>> RestoreHit(
    Session& session, Hit hit, absl::Span<const std::string> names,
    const std::string& directory);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_RESTORE_ENTRY_H_
