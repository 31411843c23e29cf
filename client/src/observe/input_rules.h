#ifndef HASRUN_CLIENT_SRC_OBSERVE_INPUT_RULES_H_
#define HASRUN_CLIENT_SRC_OBSERVE_INPUT_RULES_H_

#include "absl/status/status.h"
#include "client/src/observe/history.h"
#include "client/src/observe/rules.h"
#include "client/src/observe/scope.h"

namespace hasrun {

// Adds the needs for all that the command looked at and didn't make itself.
absl::Status FindInputs(const History& history,
                        const Circumstances& circumstances, Scope& scope,
                        Findings& findings);

// Whether the command ran a program that decides what to do by files' times.
bool GoesByTimes(const History& history);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_INPUT_RULES_H_
