// gRPC's and Abseil's status codes have the same numbers.
#ifndef HASRUN_PROTO_GRPC_STATUS_H_
#define HASRUN_PROTO_GRPC_STATUS_H_

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"

namespace hasrun {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

}  // namespace hasrun

#endif  // HASRUN_PROTO_GRPC_STATUS_H_
