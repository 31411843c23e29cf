#ifndef HASRUN_CLIENT_SRC_STEP_DECLARE_H_
#define HASRUN_CLIENT_SRC_STEP_DECLARE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/step/outside_paths.h"
#include "client/src/step/work.h"
#include "hasrun/step.h"

namespace hasrun {

// A step's declarations, checked against each other and read.
class Declared {
 public:
  // Checks, but reads no input yet.
  static absl::StatusOr<Declared> Resolve(Session& session, const Step& step,
                                          const Work& work);

  // Makes the outputs' parents, and returns the directories that are new, the
  // deepest first.
  absl::StatusOr<std::vector<std::string>> MakeParents() const;
  // Makes the places of outside inputs stand for what the store has now.
  // Returns where it put files of the user's.
  absl::StatusOr<std::vector<std::string>> StageInputs(
      Session& session, const std::string& summary) const;
  // Hashes the inputs as they are now, and completes the declaration.
  absl::Status ReadInputs(Session& session);

  Declaration declaration;
  // Of its recipe.
  Fingerprint fingerprint;
  DeclaredInputs inputs;
  std::vector<OutsidePath> outside_outputs;
  // If set, why the step is neither looked up nor stored.
  std::string uncacheable;

 private:
  Recipe recipe_without_paths_;
  std::vector<DeclaredInputs::Input> input_paths_;
  std::vector<OutsidePath> outside_inputs_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_DECLARE_H_
