// The files that a step read or wrote, as far as lineage follows them.
#ifndef HASRUN_CLIENT_SRC_LINEAGE_STEP_FILES_H_
#define HASRUN_CLIENT_SRC_LINEAGE_STEP_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"
#include "hasrun/entry.h"

namespace hasrun {

struct StepFile {
  std::string name;
  Hash sha256;
  // Of no interest unless it leads to another step: a program, or one of a
  // directory's files.
  bool incidental = false;
};

// Both give one list for each entry. The system's files, those of conda and
// Python environments, and empty ones are left out.
absl::StatusOr<std::vector<std::vector<StepFile>>> InputsOf(
    Session& session, absl::Span<const Entry* const> entries);
absl::StatusOr<std::vector<std::vector<StepFile>>> OutputsOf(
    Session& session, absl::Span<const Entry* const> entries);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LINEAGE_STEP_FILES_H_
