#ifndef HASRUN_CLIENT_CLI_ADMIN_ADMIN_CLIENT_H_
#define HASRUN_CLIENT_CLI_ADMIN_ADMIN_CLIENT_H_

#include <string>

#include "client/cli/invocation.h"
#include "client/src/transport/connection.h"
#include "common/status.h"
#include "hasrun/v1/admin.grpc.pb.h"

namespace hasrun::cli {

// Calls the Admin service of the configured server.
class AdminClient {
 public:
  // Once in a process.
  static absl::StatusOr<AdminClient> Connect() {
    ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
    return AdminClient(invocation->session->connection());
  }

  // A request without a namespace gets the configured one. There is no
  // deadline, since the work grows with the store.
  template <typename Method, typename Request>
  auto Call(Method method, Request request) const {
    if (request.namespace_name().empty()) {
      request.set_namespace_name(connection_->settings().namespace_name);
    }
    return connection_->Call(absl::InfiniteDuration(), method, request);
  }

 private:
  explicit AdminClient(Connection& connection) : connection_(&connection) {}

  Connection* connection_;
};

// "1 result", "2 results".
inline std::string Count(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_ADMIN_ADMIN_CLIENT_H_
