#ifndef HASRUN_SERVER_RPC_PAYLOAD_H_
#define HASRUN_SERVER_RPC_PAYLOAD_H_

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include "absl/status/statusor.h"
#include "server/cache/intake.h"

namespace hasrun {

// The numbers of a message's fields that carry a blob's bytes; 0 for none.
struct DataFields {
  int plain = 0;
  int zstd = 0;
};

// Parses a message without copying its data: `message` gets the other fields,
// and the result points into `bytes`. Of several data fields the last counts.
// InvalidArgument if it is malformed.
absl::StatusOr<Payload> ParseAroundPayload(
    grpc::ByteBuffer& bytes, DataFields fields,
    google::protobuf::MessageLite& message);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_PAYLOAD_H_
