// Files into and out of the cache, with no step around them.
#ifndef HASRUN_CLIENT_SRC_STEP_TRANSFER_H_
#define HASRUN_CLIENT_SRC_STEP_TRANSFER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"
#include "hasrun/recipe.h"

namespace hasrun {

// A link that is named is followed, and those below it are kept.
absl::StatusOr<std::vector<Output>> DescribePaths(
    Session& session, absl::Span<const std::string> paths);

// Without a recipe, one is made of the paths' names and content.
absl::StatusOr<Published> StorePaths(Session& session,
                                     std::optional<Recipe> recipe,
                                     absl::Span<const std::string> paths,
                                     const std::string& label);

// Replaces `path` whole. Returns where any files of the user's went.
absl::StatusOr<std::vector<std::string>> RestoreOutput(Session& session,
                                                       const Output& output,
                                                       const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_TRANSFER_H_
