// The files that a step wrote without declaring them, as one tree to lay over
// the workspace.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_UNDECLARED_OUTPUTS_H_
#define HASRUN_CLIENT_SRC_OBSERVE_UNDECLARED_OUTPUTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/observe/filled_list.h"
#include "client/src/observe/rules.h"
#include "client/src/step/keying.h"

namespace hasrun {

absl::Status CaptureUndeclared(Session& session, absl::Span<const Made> outputs,
                               Capture& capture);

// Where a hit's undeclared files would go. FailedPrecondition, naming the path:
// with what stands there now, running the step would do something else.
absl::StatusOr<Match> PlaceUndeclared(Session& session, Hit hit,
                                      const FilledList& filled,
                                      const Declaration& declaration);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_UNDECLARED_OUTPUTS_H_
