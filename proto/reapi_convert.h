// Between the Remote Execution API's messages and the types of common/.
#ifndef HASRUN_PROTO_REAPI_CONVERT_H_
#define HASRUN_PROTO_REAPI_CONVERT_H_

#include "absl/status/statusor.h"
#include "hasrun/digest.h"
#include "reapi/remote_execution.pb.h"

namespace hasrun {

namespace reapi = build::bazel::remote::execution::v2;

// Both return InvalidArgument for what no blob can have.
absl::StatusOr<Digest> FromProto(const reapi::Digest& message);
absl::StatusOr<Digest> ParseHexDigest(absl::string_view hash,
                                      int64_t size_bytes);

void ToProto(const Digest& digest, reapi::Digest* message);

// InvalidArgument unless it is SHA-256, or left unsaid.
absl::Status CheckDigestFunction(int function);

}  // namespace hasrun

#endif  // HASRUN_PROTO_REAPI_CONVERT_H_
