#ifndef HASRUN_SERVER_RPC_MISSING_QUERY_H_
#define HASRUN_SERVER_RPC_MISSING_QUERY_H_

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "hasrun/digest.h"

namespace hasrun {

// A FindMissingBlobsRequest. Making a message of each digest, and another for
// the answer, would take longer than looking it up.
class MissingQuery {
 public:
  // InvalidArgument if the request, a digest or the digest function is bad.
  friend absl::Status Parse(const grpc::ByteBuffer& bytes, MissingQuery& query);

  const std::string& instance_name() const { return instance_name_; }
  absl::Span<const Digest> digests() const { return digests_; }
  // The encoded response that lists the digests at these positions.
  std::string Answer(absl::Span<const uint32_t> missing) const;

 private:
  grpc::Slice encoded_;
  std::string instance_name_;
  std::vector<Digest> digests_;
  // Each digest as it was sent. Its field has the same number in the response.
  std::vector<absl::string_view> fields_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_MISSING_QUERY_H_
