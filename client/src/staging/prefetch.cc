#include "client/src/staging/prefetch.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "client/src/staging/batches.h"
#include "client/src/staging/download.h"
#include "client/src/transport/remote_blobs.h"
#include "common/status.h"

namespace hasrun {

absl::Status FetchTogether(Session& session, absl::Span<const Digest> digests,
                           BlobMap& at_hand) {
  std::vector<Digest> lacking;
  for (const Digest& digest : digests) {
    if (!digest.empty() && !at_hand.contains(digest)) lacking.push_back(digest);
  }
  std::sort(lacking.begin(), lacking.end());
  lacking.erase(std::unique(lacking.begin(), lacking.end()), lacking.end());
  // Those that are lost stay empty.
  std::vector<std::string> fetched(lacking.size());
  RETURN_IF_ERROR(TransferInBatches(lacking, [&](size_t first, size_t count) {
    if (IsStreamed(lacking[first])) {
      auto bytes = FetchBytes(session, lacking[first], {}, limits::kBlobBytes);
      if (absl::IsDataLoss(bytes.status())) return absl::OkStatus();
      ASSIGN_OR_RETURN(fetched[first], std::move(bytes));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(
        std::vector<std::string> batch,
        ReadBlobBatch(session.connection(), {&lacking[first], count}));
    for (size_t i = 0; i < count; ++i) {
      if (Digest::Of(batch[i]) == lacking[first + i])
        fetched[first + i] = std::move(batch[i]);
    }
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < lacking.size(); ++i) {
    if (!fetched[i].empty()) at_hand.emplace(lacking[i], std::move(fetched[i]));
  }
  return absl::OkStatus();
}

absl::Status Prefetch(Session& session, absl::Span<const Digest> digests,
                      BlobMap& at_hand) {
  constexpr uint64_t kMostBytes = 128 * limits::kMiB;
  std::vector<Digest> small;
  uint64_t size_bytes = 0;
  for (const Digest& digest : digests) {
    if (IsStreamed(digest)) continue;
    size_bytes += digest.size_bytes();
    if (size_bytes > kMostBytes) break;
    small.push_back(digest);
  }
  return FetchTogether(session, small, at_hand);
}

}  // namespace hasrun
