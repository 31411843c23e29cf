#ifndef HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_
#define HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/step/keying.h"
#include "client/src/step/streams.h"
#include "hasrun/step.h"

namespace hasrun {

// Puts a hit's outputs in place and its streams in `streams`. Returns where any
// files of the user's went. After an error, the workspace is as it was.
absl::StatusOr<std::vector<std::string>> RestoreMatch(
    Session& session, const Declaration& declaration, Match& match,
    const Step& step, absl::string_view lock_name, Streams& streams);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_
