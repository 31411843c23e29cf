#ifndef HASRUN_CLIENT_SRC_STEP_WORK_H_
#define HASRUN_CLIENT_SRC_STEP_WORK_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/step/declared_inputs.h"
#include "client/src/step/keying.h"
#include "client/src/step/streams.h"

namespace hasrun {

// What a caller supplies beside the step itself.
struct Work {
  // Runs the step, with its outputs cleared. Fails if the step did. Otherwise
  // returns why the result can't be stored, or "".
  std::function<absl::StatusOr<std::string>(const Declaration&, Streams&)>
      compute;
  // Gets a hit's streams, once its outputs are in place.
  std::function<absl::Status(const Streams&)> replay;

  // Inputs that the caller didn't name, such as the program.
  std::vector<DeclaredInputs::Input> implied_inputs;
  std::vector<KeptPath> kept_paths;
  // If set, why the step is neither looked up nor stored.
  std::string uncacheable;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_WORK_H_
