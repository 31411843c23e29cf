#ifndef HASRUN_CLIENT_SRC_STEP_OUTPUT_GUARD_H_
#define HASRUN_CLIENT_SRC_STEP_OUTPUT_GUARD_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/staging/displacer.h"
#include "client/src/step/capture.h"
#include "client/src/step/declared_outputs.h"

namespace hasrun {

// Keeps what stood at a step's outputs safe while the step runs, and out of
// the result.
class OutputGuard {
 public:
  OutputGuard(Session& session, absl::Span<const DeclaredOutput> outputs)
      : session_(session), outputs_(outputs), earlier_(session) {}

  // Before the run. Clears the paths in `undeclared` as well.
  absl::Status Clear(absl::Span<const std::string> undeclared);

  // After a run that succeeded. InvalidArgument: it didn't write an output.
  absl::Status CheckAllWritten() const;
  absl::StatusOr<std::vector<NamedSnapshot>> TakeSnapshots() const;

  // Each ends the guard, and returns where it left files for the user.
  std::vector<std::string> KeepNew() { return earlier_.Commit(); }
  absl::StatusOr<std::vector<std::string>> PutBackEarlier();

 private:
  Session& session_;
  const absl::Span<const DeclaredOutput> outputs_;
  std::vector<std::string> undeclared_;
  Displacer earlier_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_OUTPUT_GUARD_H_
