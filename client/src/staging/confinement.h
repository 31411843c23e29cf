// An entry is someone else's data. These checks keep it from writing where the
// caller didn't ask. Each failure is FailedPrecondition, and names the path.
#ifndef HASRUN_CLIENT_SRC_STAGING_CONFINEMENT_H_
#define HASRUN_CLIENT_SRC_STAGING_CONFINEMENT_H_

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"
#include "common/tree.h"

namespace hasrun {

// Whether a real directory is the home directory or above it, where an entry
// could write a shell's start-up files.
bool HoldsHomeDirectory(const std::string& directory);

// For the nodes of the output `name`.
absl::Status CheckNoProtectedName(absl::Span<const TreeNode> nodes,
                                  absl::string_view name);

// A link that the user made is a part of the workspace. So an entry may make
// none, undeclared, that leads to a directory outside `root`: the next entry
// could write through it.
absl::Status CheckLinksStayInside(absl::Span<const TreeNode> nodes,
                                  const std::string& root);

// Whether a restore below `root` may pass through the symlink `link`.
absl::Status CheckWayThrough(Session& session, const std::string& link,
                             const std::string& root);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_CONFINEMENT_H_
