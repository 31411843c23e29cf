#ifndef HASRUN_CLIENT_SRC_STEP_DECLARE_H_
#define HASRUN_CLIENT_SRC_STEP_DECLARE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/step/step_runner.h"

namespace hasrun {

// A step's declared paths, checked against each other. Nothing is read yet.
struct DeclaredPaths {
  std::vector<DeclaredInputs::Input> inputs;
  std::vector<DeclaredOutput> outputs;
  // If set, why the step is neither looked up nor stored.
  std::string uncacheable;
};

absl::StatusOr<DeclaredPaths> ResolvePaths(Session& session, const Step& step,
                                           const Work& work);

Declaration Declare(const Step& step, const DeclaredInputs& inputs,
                    std::vector<DeclaredOutput> outputs);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_DECLARE_H_
