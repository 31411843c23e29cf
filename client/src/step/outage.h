#ifndef HASRUN_CLIENT_SRC_STEP_OUTAGE_H_
#define HASRUN_CLIENT_SRC_STEP_OUTAGE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/src/staging/session.h"

namespace hasrun {

// Makes a step's first call to the server. A server that doesn't answer at all
// costs seconds to give up on, so for a short while after that this user's
// steps don't ask, unless they `insist`. A pipeline then waits only once.
absl::Status GuardAgainstOutage(Session& session, bool insist,
                                absl::FunctionRef<absl::Status()> call);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_OUTAGE_H_
