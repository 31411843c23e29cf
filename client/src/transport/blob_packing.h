// Blobs into and out of messages that hold zstd. Bytes from the server that
// can't be decoded are DataLoss.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_BLOB_PACKING_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_BLOB_PACKING_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/compression.h"
#include "hasrun/digest.h"
#include "hasrun/v1/blobs.pb.h"

namespace hasrun {

// Leaves the request as it is unless that pays.
void CompressBatch(v1::WriteBatchRequest& request);

// One for each digest, taken from the response. A missing one is empty.
absl::StatusOr<std::vector<std::string>> BlobsOf(
    v1::ReadBatchResponse& response, absl::Span<const Digest> digests);

// For the messages of one stream, in order.
class Unpacker {
 public:
  // Passes on the plain bytes a chunk at a time. `take` may keep the buffer.
  absl::Status Unpack(v1::ReadResponse& response,
                      absl::FunctionRef<absl::Status(std::string&)> take);

 private:
  Decompressor decompressor_;
  std::string chunk_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_BLOB_PACKING_H_
