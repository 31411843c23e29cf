#ifndef HASRUN_CLIENT_SRC_STAGING_UPLOAD_H_
#define HASRUN_CLIENT_SRC_STAGING_UPLOAD_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/transport/remote_cache.h"

namespace hasrun {

// Where to find a blob's bytes: in a file, or here if `path` is empty.
struct BlobSource {
  static BlobSource Of(std::string bytes);

  Digest digest;
  std::string path;
  std::string bytes;
};

// An entry that is ready to publish, with every blob that it needs.
struct Draft {
  Publication publication;
  std::vector<BlobSource> blobs;
};

// Sends the blobs that the server lacks, then the entry. A small result is one
// round trip. The outcome is never kMissingBlobs.
absl::StatusOr<Published> UploadAndPublish(Connection& connection,
                                           const Draft& draft);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_UPLOAD_H_
