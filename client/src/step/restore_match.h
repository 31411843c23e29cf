#ifndef HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_
#define HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/step/keying.h"
#include "client/src/step/streams.h"

namespace hasrun {

// Puts a hit's outputs in place and its streams in `streams`. Returns where any
// files of the user's went. After an error, the workspace is as it was.
absl::StatusOr<std::vector<std::string>> RestoreMatch(
    Session& session, const Declaration& declaration, Match& match,
    absl::string_view lock_name, Streams& streams);

// Has the server check all of an entry's blobs, after one was found damaged.
// Whatever took that one may have taken others, and a repair must send them
// too.
void ReportDamagedEntry(Session& session, const Entry& entry);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_RESTORE_MATCH_H_
