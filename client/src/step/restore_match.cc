#include "client/src/step/restore_match.h"

#include <algorithm>
#include <utility>

#include "client/src/staging/download.h"
#include "client/src/staging/make_lazy.h"
#include "client/src/staging/prefetch.h"
#include "client/src/staging/restore.h"
#include "client/src/step/outside_paths.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::StatusOr<std::vector<std::string>> RestoreMatch(
    Session& session, const Declaration& declaration, Match& match,
    const Step& step, absl::string_view lock_name, Streams& streams) {
  const Entry& entry = match.hit.entry;
  RETURN_IF_ERROR(CheckOutsideOutputs(session, entry));
  BlobMap& at_hand = match.hit.blobs;
  std::vector<Output> unplaced = entry.outputs;
  for (const Placement& placed : match.undeclared) {
    std::erase_if(unplaced, [&](const Output& output) {
      return output.name == placed.output.name;
    });
  }
  std::vector<Digest> needed = BlobsToPlace(session, unplaced);
  needed.insert(needed.end(), {entry.standard_output, entry.standard_error});
  RETURN_IF_ERROR(Prefetch(session, needed, at_hand));
  absl::flat_hash_map<absl::string_view, const Output*> by_name;
  for (const Output& output : entry.outputs) by_name[output.name] = &output;

  std::vector<Placement> placements = std::move(match.undeclared);
  for (const DeclaredOutput& declared : declaration.outputs) {
    const auto found = by_name.find(declared.name);
    if (found == by_name.end()) {
      return FailedPrecondition("the entry lacks the output ",
                                Quote(declared.name));
    }
    ASSIGN_OR_RETURN(placements.emplace_back(),
                     Place(session, *found->second, at_hand, declared.path,
                           Placement::Mode::kWhole));
    placements.back().linked = declared.linked;
  }
  for (const auto& [digest, spool] :
       {std::pair(entry.standard_output, &streams.output),
        std::pair(entry.standard_error, &streams.error)}) {
    spool->Expect(digest);
    RETURN_IF_ERROR(FetchBlob(session, digest, at_hand,
                              [into = spool](absl::string_view chunk) {
                                return into->Append(chunk);
                              }));
  }
  // Without a step that needs them, no bytes leave the user's bucket.
  const auto first_lazy = std::stable_partition(
      placements.begin(), placements.end(), [&](const Placement& placement) {
        return !step.lazy && !placement.output.outside;
      });
  if (first_lazy != placements.end()) {
    for (auto lazy = first_lazy; lazy != placements.end(); ++lazy)
      lazy->plan = nullptr;
    const Pointer origin{.step = declaration.recipe.fingerprint(),
                         .summary = step.summary};
    RETURN_IF_ERROR(
        MakeLazy(session, origin,
                 absl::MakeSpan(placements).last(placements.end() - first_lazy),
                 at_hand));
  }
  return RestorePlacements(session, placements, at_hand, lock_name);
}

}  // namespace hasrun
