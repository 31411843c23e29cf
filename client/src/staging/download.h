// Fetches blobs and verifies them. DataLoss means that the cache has lost one,
// or sent other bytes. `at_hand` holds blobs that need no fetching.
#ifndef HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_H_
#define HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/base/chunk_hasher.h"
#include "client/src/staging/session.h"

namespace hasrun {

// `consume` sees the bytes before they are verified: use them only after OK.
absl::Status FetchBlob(Session& session, const Digest& digest,
                       const BlobMap& at_hand, ChunkVisitor consume);

// InvalidArgument if the blob is larger than `limit_bytes`.
absl::StatusOr<std::string> FetchBytes(Session& session, const Digest& digest,
                                       const BlobMap& at_hand,
                                       uint64_t limit_bytes);

struct Download {
  // Comes with a path that doesn't exist and a digest, and leaves with a
  // stamp.
  LocalFile file;
  bool executable = false;
};

// Writes private copies, moving each distinct blob once. After an error, some
// of the files may exist with other content.
absl::Status DownloadFiles(Session& session, absl::Span<Download> downloads,
                           const BlobMap& at_hand);

// Dates a file just before now, so that any later write changes its stamp.
absl::StatusOr<Stamp> Backdate(int fd);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_H_
