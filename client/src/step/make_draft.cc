#include "client/src/step/make_draft.h"

#include <algorithm>
#include <utility>

#include "client/src/step/nearest.h"
#include "client/src/step/secrets.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<Draft> MakeDraft(Session& session, const Step& step,
                                const Declared& declared, Keying& keying,
                                const FinishedRun& run) {
  Capture capture(session);
  const Secrets secrets(CurrentVariables());
  secrets.AddNeedles(capture.search());
  keying.AddNeedles(capture.search());
  // Also when nothing is stored: this is what marks the files as the step's.
  ASSIGN_OR_RETURN(std::vector<NamedSnapshot> outputs,
                   run.outputs.TakeSnapshots());
  const absl::Status written = capture.AddWritten(std::move(outputs));
  if (!run.unstorable.empty()) return FailedPrecondition(run.unstorable);
  RETURN_IF_ERROR(written);
  RETURN_IF_ERROR(declared.inputs.CheckUnchanged(session));

  RETURN_IF_ERROR(capture.AddStreams(run.streams.output, run.streams.error));
  RETURN_IF_ERROR(
      Secrets::CheckNoUrlPassword(run.streams.output, "standard output"));
  RETURN_IF_ERROR(
      Secrets::CheckNoUrlPassword(run.streams.error, "standard error"));
  capture.AddContentKeys(EntryKey::Role::kUsed, declared.inputs.Digests());
  ASSIGN_OR_RETURN(const Recipe recipe,
                   keying.Conclude(declared.declaration, capture));
  RETURN_IF_ERROR(secrets.CheckNotFound(capture.search(), "the step's output"));
  AddSimilarKeys(declared.declaration.recipe, recipe, capture);
  return std::move(capture).Finish(
      recipe, {.duration = std::max(run.duration, absl::Microseconds(1)),
               .label = step.label,
               .summary = step.summary});
}

}  // namespace hasrun
