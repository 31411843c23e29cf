#ifndef HASRUN_CLIENT_SRC_STEP_VERIFY_H_
#define HASRUN_CLIENT_SRC_STEP_VERIFY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/session.h"
#include "client/src/staging/upload.h"

namespace hasrun {

// The files, by name, that a new result and a stored one don't have alike, and
// "standard output" if that differs. Standard error doesn't count: it carries
// times and progress.
absl::StatusOr<std::vector<std::string>> FindDifferingOutputs(
    Session& session, const Draft& ours, const Entry& theirs);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_VERIFY_H_
