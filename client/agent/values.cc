#include "client/agent/values.h"

#include "absl/strings/match.h"
#include "client/agent/frame.h"
#include "client/src/base/paths.h"
#include "client/src/staging/damage.h"
#include "client/src/staging/prefetch.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {

absl::StatusOr<std::vector<NamedSnapshot>> SnapshotFiles(
    Session& session, const NamedBytes& files,
    absl::Span<const std::string> left_out) {
  std::vector<NamedSnapshot> snapshots;
  for (const auto& [name, typed] : files) {
    if (typed.empty() || absl::StrContains(typed, '\0'))
      return InvalidArgument("the path of ", Quote(name), " isn't one");
    const std::string path = JoinPath(session.workspace.directory(), typed);
    ASSIGN_OR_RETURN(Snapshot snapshot,
                     Snapshot::Take(RealPath(path).value_or(path),
                                    {.skipped_paths = left_out}));
    snapshots.push_back({name, std::move(snapshot)});
  }
  return snapshots;
}

void Values::Want(const Digest& digest, BlobMap& at_hand) {
  size_bytes_ += digest.size_bytes();
  if (auto blob = at_hand.extract(digest)) {
    blobs_.insert(std::move(blob));
  } else if (!blobs_.contains(digest)) {
    missing_.insert(digest);
  }
}

absl::Status Values::Fetch() {
  if (size_bytes_ > kDataBytes) {
    return InvalidArgument("the values are past the limit of ", kDataBytes,
                           " bytes in a reply; read them into a file");
  }
  if (missing_.empty()) return absl::OkStatus();
  const std::vector<Digest> digests(missing_.begin(), missing_.end());
  RETURN_IF_ERROR(FetchTogether(session_, digests, blobs_));
  for (const Digest& digest : digests) {
    if (!blobs_.contains(digest))
      ReportDamagedEntry(session_, {.standard_output = digest});
  }
  return absl::OkStatus();
}

const std::string* Values::Find(const Digest& digest) const {
  const auto found = blobs_.find(digest);
  return found == blobs_.end() ? nullptr : &found->second;
}

}  // namespace hasrun::agent
