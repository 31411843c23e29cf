#ifndef HASRUN_CLIENT_SRC_STEP_EXPLAIN_STEP_H_
#define HASRUN_CLIENT_SRC_STEP_EXPLAIN_STEP_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/src/step/nearest.h"
#include "client/src/step/work.h"
#include "hasrun/step.h"

namespace hasrun {

struct Explanation {
  // Set if the step would hit.
  std::optional<Entry> hit;
  // Otherwise why not, in one line, and the earlier run that differs least.
  std::string reason;
  std::optional<Nearest> nearest;
};

// Runs nothing and restores nothing. `work` needs no `compute`.
absl::StatusOr<Explanation> ExplainStep(Session& session, const Step& step,
                                        const Work& work, Keying& keying);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_EXPLAIN_STEP_H_
