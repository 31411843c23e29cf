#ifndef HASRUN_CLIENT_SRC_OBSERVE_OUTPUT_RULES_H_
#define HASRUN_CLIENT_SRC_OBSERVE_OUTPUT_RULES_H_

#include "absl/status/status.h"
#include "client/src/observe/history.h"
#include "client/src/observe/rules.h"
#include "client/src/observe/scope.h"

namespace hasrun {

// Adds what the command made and left behind, and the marks that say what may
// stand at those paths beforehand. Fails if restoring files couldn't do what
// the command did.
absl::Status FindOutputs(const History& history,
                         const Circumstances& circumstances, Scope& scope,
                         Findings& findings);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_OUTPUT_RULES_H_
