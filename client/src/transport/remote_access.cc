#include "client/src/transport/remote_access.h"

#include "client/src/transport/connection.h"
#include "hasrun/v1/access.grpc.pb.h"

namespace hasrun {
namespace {

using AccessStub = v1::Access::Stub;

template <typename Method, typename Request>
auto CallAccess(Connection& connection, Method method, Request request) {
  request.set_namespace_name(connection.settings().namespace_name);
  return connection.Call(absl::Seconds(30), method, request);
}

}  // namespace

absl::Status CheckWritable(Connection& connection) {
  return connection.CheckWritable();
}

absl::StatusOr<v1::GetCallerResponse> GetCaller(Connection& connection) {
  return CallAccess(connection, &AccessStub::GetCaller, v1::GetCallerRequest());
}

absl::StatusOr<v1::GetStatsResponse> GetStats(Connection& connection) {
  return CallAccess(connection, &AccessStub::GetStats, v1::GetStatsRequest());
}

}  // namespace hasrun
