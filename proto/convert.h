// Conversions between hasrun.v1 messages and the types that are well formed by
// construction.
#ifndef HASRUN_PROTO_CONVERT_H_
#define HASRUN_PROTO_CONVERT_H_

#include "absl/status/statusor.h"
#include "hasrun/digest.h"
#include "hasrun/v1/types.pb.h"

namespace hasrun {

void ToProto(const Digest& digest, v1::Digest* message);

// InvalidArgument if the message can't name a blob.
absl::StatusOr<Digest> FromProto(const v1::Digest& message);

}  // namespace hasrun

#endif  // HASRUN_PROTO_CONVERT_H_
