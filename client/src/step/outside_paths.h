// A step's inputs and outputs that are written LOCAL=s3://BUCKET/KEY.
#ifndef HASRUN_CLIENT_SRC_STEP_OUTSIDE_PATHS_H_
#define HASRUN_CLIENT_SRC_STEP_OUTSIDE_PATHS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/upload.h"
#include "client/src/step/declared_outputs.h"
#include "common/s3_object.h"

namespace hasrun {

struct OutsidePath {
  // An input's place is the step's to replace, as an output's is.
  DeclaredOutput place;
  S3Address address;
};

// Leaves only the local part of each of `paths`, and returns those that had an
// address. InvalidArgument: one is malformed, or overlaps another.
absl::StatusOr<std::vector<OutsidePath>> TakeOutsidePaths(
    Session& session, std::vector<std::string>& paths);

// Makes the input's place stand for what the store has now: by a pointer if its
// digests are on record, and else by reading it. Returns where it put files of
// the user's.
absl::StatusOr<std::vector<std::string>> StageIn(Session& session,
                                                 const OutsidePath& input,
                                                 const std::string& summary);

// DataLoss if the bucket no longer has one of them. Reads no object.
absl::Status CheckOutsideOutputs(Session& session, const Entry& entry);

// Before a run. Fails if the output's address is out of reach, and returns a
// warning if an object there will stand in the way of other bytes.
absl::StatusOr<std::string> CheckDestination(Session& session,
                                             const OutsidePath& output);

// After a run: writes what the store lacks of the output, and names it as the
// store holds it. FailedPrecondition, with nothing written: that would take
// deleting an object, or replacing one that hasrun didn't write.
absl::StatusOr<Output> StageOut(Session& session, const OutsidePath& output);

// Names the output as StageOut would, but leaves the store alone.
absl::StatusOr<Output> DescribeAsObjects(Session& session,
                                         const OutsidePath& output);

// Puts what one of those two gave in the place of the draft's own output, whose
// bytes the cache is then not to get.
void PointDraftOutside(const OutsidePath& output, Output staged, Draft& draft);

// Whether a typed path has an address.
bool IsOutsidePath(absl::string_view typed);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_OUTSIDE_PATHS_H_
