#include "server/rpc/caller.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

Role RoleOf(const Token& token) {
  switch (token.record().role()) {
    case v1::Token::READER:
      return Role::kReader;
    case v1::Token::WRITER:
      return Role::kWriter;
    case v1::Token::ADMIN:
      return token.has_all_namespaces() ? Role::kOperator : Role::kAdmin;
    default:
      return Role::kUnstated;
  }
}

const char* Describe(Role role) {
  constexpr std::array kNames = {"nobody", "a reader", "a writer",
                                 "an admin of a namespace",
                                 "an admin of all namespaces"};
  return kNames[static_cast<size_t>(role)];
}

absl::StatusOr<absl::string_view> SecretOf(
    const grpc::CallbackServerContext& context) {
  constexpr absl::string_view kScheme = "Bearer ";
  const auto& headers = context.client_metadata();
  if (const auto found = headers.find("authorization");
      found != headers.end()) {
    const absl::string_view value(found->second.data(), found->second.size());
    if (absl::StartsWithIgnoreCase(value, kScheme)) {
      return value.substr(kScheme.size());
    }
  }
  return absl::UnauthenticatedError(
      "it needs a token; ask an admin for a join string, and give that to "
      "'hasrun login' or in HASRUN_TOKEN");
}

}  // namespace

absl::StatusOr<Caller> Gatekeeper::Identify(
    const grpc::CallbackServerContext& context, Role needed) const {
  if (needed == Role::kUnstated) {
    return absl::PermissionDeniedError("no role is allowed this call");
  }
  Caller caller{.role = Role::kOperator,
                .local = absl::StartsWith(context.peer(), "unix:")};
  if (caller.local || tcp_ == Tcp::kOpenToAll) return caller;

  ASSIGN_OR_RETURN(const absl::string_view secret, SecretOf(context));
  ASSIGN_OR_RETURN(caller.token, tokens_.Find(secret));
  RETURN_IF_ERROR(Recheck(caller));
  caller.user = caller.token->record().user();
  caller.role = RoleOf(*caller.token);
  if (caller.role >= needed) return caller;
  return absl::PermissionDeniedError(
      absl::StrCat("this needs the token of ", Describe(needed),
                   ", and yours is that of ", Describe(caller.role)));
}

absl::Status Gatekeeper::Recheck(const Caller& caller) const {
  return caller.token ? tokens_.Check(*caller.token) : absl::OkStatus();
}

absl::StatusOr<Caller> Gatekeeper::Admit(
    Caller caller, absl::string_view namespace_name) const {
  RETURN_IF_ERROR(Recheck(caller));
  if (caller.token && !caller.token->has_all_namespaces()) {
    const auto& own = caller.token->record().namespaces();
    if (namespace_name.empty()) namespace_name = own[0];
    if (!caller.token->Covers(namespace_name)) {
      return absl::PermissionDeniedError(absl::StrCat(
          "your token is not for the namespace ", Quote(namespace_name),
          "; choose among ", absl::StrJoin(own, ", ")));
    }
  }
  if (namespace_name.empty()) namespace_name = kDefaultNamespace;
  ASSIGN_OR_RETURN(caller.scope, namespaces_.Resolve(namespace_name));
  return caller;
}

}  // namespace hasrun
