#include "client/src/step/restore_match.h"

#include <algorithm>
#include <utility>

#include "client/src/staging/download.h"
#include "client/src/staging/restore.h"
#include "client/src/transport/remote_blobs.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::StatusOr<std::vector<std::string>> RestoreMatch(
    Session& session, const Declaration& declaration, Match& match,
    absl::string_view lock_name, Streams& streams) {
  const Entry& entry = match.hit.entry;
  const BlobMap& at_hand = match.hit.blobs;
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
  }
  for (const auto& [digest, spool] :
       {std::pair(entry.standard_output, &streams.output),
        std::pair(entry.standard_error, &streams.error)}) {
    RETURN_IF_ERROR(FetchBlob(session, digest, at_hand,
                              [into = spool](absl::string_view chunk) {
                                return into->Append(chunk);
                              }));
  }
  return RestorePlacements(session, placements, at_hand, lock_name);
}

void ReportDamagedEntry(Session& session, const Entry& entry) {
  std::vector<Digest> digests = {entry.recipe, entry.standard_output,
                                 entry.standard_error, entry.watch_list};
  for (const Output& output : entry.outputs) {
    digests.push_back(output.digest);
    if (output.kind != Output::Kind::kTree) continue;
    const absl::StatusOr<Tree> tree =
        Tree::Decode(FetchBytes(session, output.digest, {}, limits::kTreeBytes)
                         .value_or(""));
    if (!tree.ok()) continue;
    const std::vector<Digest> children = tree->Children();
    digests.insert(digests.end(), children.begin(), children.end());
  }
  std::erase(digests, Digest());
  for (size_t first = 0; first < digests.size(); first += limits::kBatchItems) {
    ReportDamage(session.connection(), absl::MakeConstSpan(digests).subspan(
                                           first, limits::kBatchItems))
        .IgnoreError();
  }
}

}  // namespace hasrun
