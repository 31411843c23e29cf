#ifndef HASRUN_CLIENT_SRC_STEP_TURN_H_
#define HASRUN_CLIENT_SRC_STEP_TURN_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/src/step/keying.h"
#include "client/src/transport/remote_lease.h"
#include "hasrun/step.h"

namespace hasrun {

struct Turn {
  // Someone else's result has been restored.
  bool hit = false;
  // Otherwise the caller is to run the step, under this lease if there is one.
  std::unique_ptr<Lease> lease;
};

// After a miss: waits while someone else runs the same step. `look_again` tries
// for a hit, and is told whether time has passed. Only its errors are returned,
// since a lease merely saves work.
absl::StatusOr<Turn> TakeTurn(
    Session& session, const Step& step, Keying& keying, Hash key,
    absl::FunctionRef<absl::StatusOr<bool>(bool waited)> look_again);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_TURN_H_
