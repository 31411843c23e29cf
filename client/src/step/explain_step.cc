#include "client/src/step/explain_step.h"

#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/staging/displacer.h"
#include "client/src/step/declare.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<Explanation> ExplainStep(Session& session, const Step& step,
                                        const Work& work, Keying& keying) {
  constexpr uint32_t kRunsCompared = 10;
  ASSIGN_OR_RETURN(Declared declared, Declared::Resolve(session, step, work));
  if (!declared.uncacheable.empty())
    return Explanation{.reason = declared.uncacheable};
  // A run makes them first, and what it sees depends on that.
  ASSIGN_OR_RETURN(const std::vector<std::string> parents,
                   declared.MakeParents());
  const absl::Cleanup remove_parents = [&] {
    for (const std::string& parent : parents) rmdir(parent.c_str());
  };
  ASSIGN_OR_RETURN(const std::vector<std::string> displaced,
                   declared.StageInputs(session, step.summary));
  if (!displaced.empty() && step.notify) {
    step.notify(DescribeDisplaced(session.workspace, displaced));
  }
  RETURN_IF_ERROR(declared.ReadInputs(session));
  declared.declaration.peek = true;
  ASSIGN_OR_RETURN(std::optional<Match> match,
                   keying.Find(declared.declaration));
  if (match) {
    const absl::Status there = CheckOutsideOutputs(session, match->hit.entry);
    if (!there.ok()) return Explanation{.reason = std::string(there.message())};
    return Explanation{std::move(match->hit.entry)};
  }
  ASSIGN_OR_RETURN(
      SimilarRuns similar,
      FetchSimilar(session, KeysOfSimilar(keying, declared.declaration),
                   kRunsCompared));
  Explanation explanation;
  ASSIGN_OR_RETURN(
      explanation.nearest,
      FindNearest(session, keying, declared.declaration, std::move(similar)));
  explanation.reason = DescribeMiss(keying, explanation.nearest);
  return explanation;
}

}  // namespace hasrun
