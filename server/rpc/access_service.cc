#include <algorithm>
#include <utility>

#include "common/text.h"
#include "hasrun/v1/access.grpc.pb.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

constexpr size_t kTokenNamespaces = 32;
// So that a page of the largest tokens fits in a message.
constexpr size_t kPageTokens = 1000;
constexpr int64_t kLongestLifetimeSeconds = int64_t{100} * 365 * 24 * 3600;

bool Reaches(const Caller& caller, const v1::Token& token) {
  return caller.token == nullptr || caller.token->Covers(token);
}

// The token that `request` asks for, if the caller may grant it.
absl::StatusOr<v1::Token> Grant(const Caller& caller,
                                const v1::CreateTokenRequest& request,
                                absl::Time now) {
  v1::Token token;
  token.set_user(request.user());
  token.set_role(request.role());
  RETURN_IF_ERROR(
      CheckCount("namespaces", request.namespaces_size(), kTokenNamespaces));
  for (const std::string& name : request.namespaces()) {
    RETURN_IF_ERROR(CheckNamespaceName(name));
    token.add_namespaces(name);
  }
  if (request.all_namespaces() && !token.namespaces().empty()) {
    return InvalidArgument("ask for some namespaces or for all, not both");
  }
  if (!request.all_namespaces() && token.namespaces().empty()) {
    token.add_namespaces(caller.scope.home);
  }
  if (!Reaches(caller, token)) {
    return absl::PermissionDeniedError(
        "you can only make tokens for your own token's namespaces");
  }

  const int64_t lifetime = request.lifetime_seconds();
  if (lifetime < 0 || lifetime > kLongestLifetimeSeconds) {
    return InvalidArgument("a token lasts up to 100 years, or has no end");
  }
  int64_t expiry = lifetime == 0 ? 0 : absl::ToUnixSeconds(now) + lifetime;
  const int64_t own_expiry =
      caller.token ? caller.token->record().expires_unix_seconds() : 0;
  if (own_expiry != 0 && (expiry == 0 || expiry > own_expiry)) {
    expiry = own_expiry;
  }
  token.set_expires_unix_seconds(expiry);
  return token;
}

using AccessMethods =
    Wrapped<v1::Access::Service, v1::Access::WithRawCallbackMethod_GetCaller,
            v1::Access::WithRawCallbackMethod_GetStats,
            v1::Access::WithRawCallbackMethod_CreateToken,
            v1::Access::WithRawCallbackMethod_ListTokens,
            v1::Access::WithRawCallbackMethod_RevokeTokens>::Type;

class AccessService final : public AccessMethods {
 public:
  AccessService(Cache& cache, Tokens& tokens, Dispatcher& dispatcher,
                Invitation invitation)
      : cache_(cache),
        tokens_(tokens),
        dispatcher_(dispatcher),
        invitation_(std::move(invitation)) {}

 private:
  HASRUN_UNARY_METHOD(GetCaller, v1::GetCallerRequest, v1::GetCallerResponse,
                      Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(GetStats, v1::GetStatsRequest, v1::GetStatsResponse,
                      Role::kReader, Lane::kRead)
  // Not on the lanes that uploads and long checks fill: revoking can't wait.
  HASRUN_UNARY_METHOD(CreateToken, v1::CreateTokenRequest,
                      v1::CreateTokenResponse, Role::kAdmin, Lane::kRead)
  HASRUN_UNARY_METHOD(ListTokens, v1::ListTokensRequest, v1::ListTokensResponse,
                      Role::kAdmin, Lane::kRead)
  HASRUN_UNARY_METHOD(RevokeTokens, v1::RevokeTokensRequest,
                      v1::RevokeTokensResponse, Role::kAdmin, Lane::kRead)

  absl::Status HandleGetCaller(const Caller& caller,
                               const v1::GetCallerRequest& /*request*/,
                               v1::GetCallerResponse& response) {
    if (caller.token) *response.mutable_token() = caller.token->record();
    for (const std::string& name : caller.scope.readable) {
      response.add_readable_namespaces(name);
    }
    return absl::OkStatus();
  }

  absl::Status HandleGetStats(const Caller& caller,
                              const v1::GetStatsRequest& /*request*/,
                              v1::GetStatsResponse& response) {
    Index& index = cache_.storage.index;
    const std::string& home = caller.scope.home;
    ASSIGN_OR_RETURN(const NamespaceUsage own, index.ReadUsage(home));
    response.set_namespace_name(home);
    v1::GetStatsResponse::Space* space = response.mutable_namespace_space();
    space->set_entries(own.entries);
    space->set_size_bytes(own.size_bytes);
    space->set_limit_bytes(cache_.namespaces.Get(home).quota_bytes);
    if (caller.token == nullptr || caller.token->has_all_namespaces()) {
      ASSIGN_OR_RETURN(const StoreUsage store, index.ReadUsage());
      ASSIGN_OR_RETURN(const uint64_t index_bytes, index.DiskBytes());
      space = response.mutable_store_space();
      space->set_entries(store.entries);
      space->set_size_bytes(store.blob_store_bytes + index_bytes);
      space->set_limit_bytes(cache_.storage.options.eviction.max_size_bytes);
    }

    const Counters& counters = cache_.storage.counters;
    response.set_uptime_seconds(absl::ToInt64Seconds(absl::Now() - started_));
    response.set_hits(counters.hits);
    response.set_misses(counters.misses);
    response.set_saved_micros(counters.saved_micros);
    response.set_stored(counters.stored);
    response.set_already_stored(counters.already_stored);
    response.set_conflicts(counters.conflicts);
    response.set_bytes_received(counters.bytes_received);
    response.set_bytes_sent(counters.bytes_sent);
    response.set_bytes_avoided(counters.bytes_avoided);
    response.set_evicted_entries(counters.evicted_entries);
    response.set_refused_writes(counters.refused_writes);
    response.set_damaged_blobs(counters.damaged_blobs);
    return absl::OkStatus();
  }

  absl::Status HandleCreateToken(const Caller& caller,
                                 const v1::CreateTokenRequest& request,
                                 v1::CreateTokenResponse& response) {
    ASSIGN_OR_RETURN(const JoinString join, invitation_());
    ASSIGN_OR_RETURN(const Hash hash, Hash::FromBytes(request.secret_sha256()));
    ASSIGN_OR_RETURN(v1::Token token, Grant(caller, request, tokens_.Now()));
    ASSIGN_OR_RETURN(*response.mutable_token(),
                     tokens_.Add(hash, std::move(token)));
    response.set_address(join.address);
    if (join.pin) response.set_pin(std::string(join.pin->bytes()));
    return absl::OkStatus();
  }

  absl::Status HandleListTokens(const Caller& caller,
                                const v1::ListTokensRequest& request,
                                v1::ListTokensResponse& response) {
    ASSIGN_OR_RETURN(size_t size, ParsePageSize(request.page_size()));
    size = std::min(size, kPageTokens);
    std::vector<v1::Token> page = tokens_.List(
        request.page_token(), size,
        [&](const v1::Token& token) { return Reaches(caller, token); });
    if (page.size() == size) {
      response.set_next_page_token(page.back().id());
    }
    for (v1::Token& token : page) *response.add_tokens() = std::move(token);
    return absl::OkStatus();
  }

  absl::Status HandleRevokeTokens(const Caller& caller,
                                  const v1::RevokeTokensRequest& request,
                                  v1::RevokeTokensResponse& response) {
    if (request.id().empty() == request.user().empty()) {
      return InvalidArgument("name either a token's id or a user");
    }
    const absl::StatusOr<size_t> revoked =
        tokens_.Revoke([&](const v1::Token& token) {
          return Reaches(caller, token) &&
                 (token.id() == request.id() || token.user() == request.user());
        });
    dispatcher_.CancelRevokedCalls();
    RETURN_IF_ERROR(revoked.status());
    if (*revoked == 0) {
      return absl::NotFoundError(
          absl::StrCat("no token that you manage has the ",
                       request.id().empty() ? "user " : "id ",
                       Quote(request.id() + request.user()),
                       "; see 'hasrun admin token list'"));
    }
    response.set_revoked(*revoked);
    return absl::OkStatus();
  }

  Cache& cache_;
  Tokens& tokens_;
  Dispatcher& dispatcher_;
  const Invitation invitation_;
  const absl::Time started_ = absl::Now();
};

}  // namespace

std::unique_ptr<grpc::Service> NewAccessService(Cache& cache, Tokens& tokens,
                                                Dispatcher& dispatcher,
                                                Invitation invitation) {
  return std::make_unique<AccessService>(cache, tokens, dispatcher,
                                         std::move(invitation));
}

}  // namespace hasrun
