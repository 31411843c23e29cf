#ifndef HASRUN_CLIENT_SRC_STAGING_RESTORE_H_
#define HASRUN_CLIENT_SRC_STAGING_RESTORE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/restore_plan.h"

namespace hasrun {

// Makes each placement's path hold its output, fetching only what differs, and
// returns where it put any files of the user's. Nothing changes until every
// byte is here and verified, and an error leaves all as it was. DataLoss: the
// cache has lost a blob.
//
// The caller holds `lock_name` with LockPaths. That lets the next holder clear
// away the partial files of a process that was killed.
absl::StatusOr<std::vector<std::string>> RestorePlacements(
    Session& session, absl::Span<const Placement> placements,
    const BlobMap& at_hand, absl::string_view lock_name);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_RESTORE_H_
