#ifndef HASRUN_CLIENT_SRC_STEP_MAKE_DRAFT_H_
#define HASRUN_CLIENT_SRC_STEP_MAKE_DRAFT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/src/step/declare.h"
#include "client/src/step/output_guard.h"

namespace hasrun {

// A run that succeeded.
struct FinishedRun {
  const OutputGuard& outputs;
  const Streams& streams;
  absl::Duration duration;
  // If set, why it can't be stored.
  std::string unstorable;
};

// Hashes what the run left, and checks that it is fit to share. An error says
// why it isn't.
absl::StatusOr<Draft> MakeDraft(Session& session, const Step& step,
                                const Declared& declared, Keying& keying,
                                const FinishedRun& run);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_MAKE_DRAFT_H_
