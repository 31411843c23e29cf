#include "client/src/staging/damage.h"

#include <vector>

#include "client/src/staging/download.h"
#include "client/src/transport/remote_blobs.h"
#include "common/limits.h"
#include "common/tree.h"

namespace hasrun {

void ReportDamagedEntry(Session& session, const Entry& entry) {
  std::vector<Digest> digests = {entry.recipe, entry.standard_output,
                                 entry.standard_error, entry.watch_list};
  for (const Output& output : entry.outputs) {
    if (output.outside) continue;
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
