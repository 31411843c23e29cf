// What a caller can learn of itself and the daemon, in its own namespace.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_ACCESS_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_ACCESS_H_

#include "absl/status/statusor.h"
#include "hasrun/v1/access.pb.h"

namespace hasrun {

class Connection;

// Connection::CheckWritable, for code that shouldn't compile gRPC's headers.
absl::Status CheckWritable(Connection& connection);

absl::StatusOr<v1::GetCallerResponse> GetCaller(Connection& connection);
absl::StatusOr<v1::GetStatsResponse> GetStats(Connection& connection);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_ACCESS_H_
