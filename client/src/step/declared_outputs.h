#ifndef HASRUN_CLIENT_SRC_STEP_DECLARED_OUTPUTS_H_
#define HASRUN_CLIENT_SRC_STEP_DECLARED_OUTPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"

namespace hasrun {

struct DeclaredOutput {
  // As it enters the recipe.
  std::string name;
  // Absolute, with no symlink before its last name.
  std::string path;
  // The step finds an empty directory there.
  bool created = false;
  // The name is the user's link to the directory at `path`.
  bool linked = false;
};

// A path that no output may hold, and what to call it.
struct KeptPath {
  std::string path;
  std::string description;
};

// Sorted by name, each once. Changes nothing. InvalidArgument: an output holds
// the current directory, another output or one of `kept`, or is protected.
absl::StatusOr<std::vector<DeclaredOutput>> ResolveOutputs(
    Session& session, absl::Span<const std::string> paths,
    absl::Span<const KeptPath> kept);

std::vector<std::string> PathsOf(absl::Span<const DeclaredOutput> outputs);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_DECLARED_OUTPUTS_H_
