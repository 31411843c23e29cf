// Who is calling, and where they may read and write.
#ifndef HASRUN_SERVER_RPC_CALLER_H_
#define HASRUN_SERVER_RPC_CALLER_H_

#include <grpcpp/server_context.h>

#include <string>

#include "absl/status/statusor.h"
#include "server/cache/namespaces.h"

namespace hasrun {

// Each may do all that the one before may.
enum class Role { kReader, kWriter, kAdmin, kOperator };

struct Caller {
  // Who the caller was proven to be. If empty, its own word is taken.
  std::string user;
  Scope scope;
  // On a Unix socket: the daemon's owner, on its machine.
  bool local = false;
  Role role = Role::kOperator;
};

// Every call gets its caller here. Thread-safe; never called in a reaction.
class Gatekeeper {
 public:
  explicit Gatekeeper(const Namespaces& namespaces) : namespaces_(namespaces) {}

  // `namespace_name` is the request's; empty means the caller's default.
  absl::StatusOr<Caller> Admit(const grpc::CallbackServerContext& context,
                               absl::string_view namespace_name,
                               Role needed) const;

 private:
  const Namespaces& namespaces_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_CALLER_H_
