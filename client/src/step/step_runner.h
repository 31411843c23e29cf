// The life of a step: look it up and restore it, or run it and store it. Every
// interface goes through here.
#ifndef HASRUN_CLIENT_SRC_STEP_STEP_RUNNER_H_
#define HASRUN_CLIENT_SRC_STEP_STEP_RUNNER_H_

#include "absl/status/status.h"
#include "client/src/step/work.h"
#include "hasrun/step.h"

namespace hasrun {

// Fails for bad input, for a step that fails, and for the cache's failure if
// the step requires the cache. `result` says how far it got either way.
absl::Status RunStep(Session& session, const Step& step, const Work& work,
                     Keying& keying, StepResult& result);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_STEP_RUNNER_H_
