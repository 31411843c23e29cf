// Who is calling, and where they may read and write.
#ifndef HASRUN_SERVER_RPC_CALLER_H_
#define HASRUN_SERVER_RPC_CALLER_H_

#include <grpcpp/server_context.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/tokens.h"
#include "server/cache/namespaces.h"

namespace hasrun {

// From kReader on, each may do all that the one before may.
enum class Role {
  // What a method gets if it states none. Nobody may call it.
  kUnstated,
  kReader,
  kWriter,
  // Of the caller's own namespaces.
  kAdmin,
  // An admin of all namespaces, and of the store as a whole.
  kOperator,
};

struct Caller {
  // Who the caller was proven to be. If empty, its own word is taken.
  std::string user;
  Role role = Role::kUnstated;
  // Null where none is needed.
  std::shared_ptr<const Token> token;
  // On a Unix socket: the daemon's owner, on its machine.
  bool local = false;
  Scope scope;
};

// Every call gets its caller here. Thread-safe, and never waits on disk.
class Gatekeeper {
 public:
  enum class Tcp { kNeedsToken, kOpenToAll };

  Gatekeeper(const Namespaces& namespaces, const Tokens& tokens, Tcp tcp)
      : namespaces_(namespaces), tokens_(tokens), tcp_(tcp) {}

  // From the headers alone, so the result has no scope yet.
  absl::StatusOr<Caller> Identify(const grpc::CallbackServerContext& context,
                                  Role needed) const;
  // Unauthenticated if the caller's token has been revoked or has expired.
  absl::Status Recheck(const Caller& caller) const;
  // Gives the caller its scope. An empty name means the caller's default.
  absl::StatusOr<Caller> Admit(Caller caller,
                               absl::string_view namespace_name) const;

 private:
  const Namespaces& namespaces_;
  const Tokens& tokens_;
  const Tcp tcp_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_CALLER_H_
