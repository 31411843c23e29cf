#include "server/rpc/caller.h"

#include "absl/strings/match.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<Caller> Gatekeeper::Admit(
    const grpc::CallbackServerContext& context,
    absl::string_view namespace_name, Role /*needed*/) const {
  // Whoever can connect has every right.
  Caller caller{.local = absl::StartsWith(context.peer(), "unix:")};
  ASSIGN_OR_RETURN(caller.scope, namespaces_.Resolve(namespace_name.empty()
                                                         ? kDefaultNamespace
                                                         : namespace_name));
  return caller;
}

}  // namespace hasrun
