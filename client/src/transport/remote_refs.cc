#include "client/src/transport/remote_refs.h"

#include "client/src/base/environment.h"
#include "client/src/transport/connection.h"
#include "common/limits.h"
#include "common/status.h"
#include "hasrun/v1/refs.grpc.pb.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

using RefsStub = v1::Refs::Stub;

constexpr absl::Duration kRefsTimeout = absl::Seconds(30);

template <typename Request>
Request RequestIn(const Connection& connection, RefSpace space) {
  Request request;
  request.set_namespace_name(connection.settings().namespace_name);
  request.set_space(static_cast<v1::Ref::Space>(space));
  return request;
}

// For the batch of `names` that starts at `first`.
template <typename Request>
Request RequestFor(const Connection& connection, RefSpace space,
                   absl::Span<const std::string> names, size_t first) {
  auto request = RequestIn<Request>(connection, space);
  for (const std::string& name : names.subspan(first, limits::kBatchRefs)) {
    request.add_names(name);
  }
  return request;
}

absl::Status CheckAnswers(int answers, int questions) {
  if (answers == questions) return absl::OkStatus();
  return absl::InternalError("the server's answers don't fit the refs");
}

void EncodeRef(const Ref& ref, v1::Ref& message) {
  message.set_name(ref.name);
  if (const auto* fingerprint = std::get_if<Fingerprint>(&ref.target)) {
    message.set_fingerprint(std::string(fingerprint->bytes()));
  } else {
    ToProto(std::get<Digest>(ref.target), message.mutable_digest());
  }
  message.set_note(ref.note);
}

absl::StatusOr<Ref> DecodeRef(const v1::Ref& message) {
  Ref ref{.name = message.name(),
          .note = message.note(),
          .user = message.user(),
          .time = absl::FromUnixMicros(message.set_unix_micros())};
  if (message.has_digest()) {
    ASSIGN_OR_RETURN(ref.target, FromProto(message.digest()));
  } else {
    ASSIGN_OR_RETURN(ref.target, Hash::FromBytes(message.fingerprint()));
  }
  return ref;
}

}  // namespace

absl::StatusOr<std::vector<std::optional<Ref>>> GetRefs(
    Connection& connection, RefSpace space,
    absl::Span<const std::string> names) {
  std::vector<std::optional<Ref>> refs;
  while (refs.size() < names.size()) {
    const auto request =
        RequestFor<v1::GetRefsRequest>(connection, space, names, refs.size());
    ASSIGN_OR_RETURN(
        const v1::GetRefsResponse response,
        connection.Call(kRefsTimeout, &RefsStub::GetRefs, request));
    RETURN_IF_ERROR(CheckAnswers(response.refs_size(), request.names_size()));
    for (const v1::Ref& ref : response.refs()) {
      refs.emplace_back();
      if (ref.target_case() == v1::Ref::TARGET_NOT_SET) continue;
      ASSIGN_OR_RETURN(refs.back(), DecodeRef(ref));
    }
  }
  return refs;
}

absl::StatusOr<std::vector<Ref>> SetRefs(Connection& connection, RefSpace space,
                                         absl::Span<const Ref> refs,
                                         IfBound if_bound) {
  const std::string user = UserName();
  std::vector<Ref> standing;
  while (standing.size() < refs.size()) {
    auto request = RequestIn<v1::SetRefsRequest>(connection, space);
    request.set_force(if_bound == IfBound::kReplace);
    for (const Ref& ref : refs.subspan(standing.size(), limits::kBatchRefs)) {
      v1::Ref& message = *request.add_refs();
      EncodeRef(ref, message);
      message.set_user(user);
    }
    ASSIGN_OR_RETURN(
        const v1::SetRefsResponse response,
        connection.Call(kRefsTimeout, &RefsStub::SetRefs, request));
    RETURN_IF_ERROR(CheckAnswers(response.refs_size(), request.refs_size()));
    for (const v1::Ref& ref : response.refs()) {
      ASSIGN_OR_RETURN(standing.emplace_back(), DecodeRef(ref));
    }
  }
  return standing;
}

absl::StatusOr<std::vector<bool>> DeleteRefs(
    Connection& connection, RefSpace space,
    absl::Span<const std::string> names) {
  std::vector<bool> deleted;
  while (deleted.size() < names.size()) {
    const auto request = RequestFor<v1::DeleteRefsRequest>(
        connection, space, names, deleted.size());
    ASSIGN_OR_RETURN(
        const v1::DeleteRefsResponse response,
        connection.Call(kRefsTimeout, &RefsStub::DeleteRefs, request));
    RETURN_IF_ERROR(
        CheckAnswers(response.deleted_size(), request.names_size()));
    deleted.insert(deleted.end(), response.deleted().begin(),
                   response.deleted().end());
  }
  return deleted;
}

absl::StatusOr<std::vector<Ref>> ListRefs(Connection& connection,
                                          RefSpace space,
                                          const std::string& prefix) {
  auto request = RequestIn<v1::ListRefsRequest>(connection, space);
  request.set_prefix(prefix);
  std::vector<Ref> refs;
  do {
    ASSIGN_OR_RETURN(
        const v1::ListRefsResponse response,
        connection.Call(kRefsTimeout, &RefsStub::ListRefs, request));
    for (const v1::Ref& ref : response.refs()) {
      ASSIGN_OR_RETURN(refs.emplace_back(), DecodeRef(ref));
    }
    request.set_page_token(response.next_page_token());
  } while (!request.page_token().empty());
  return refs;
}

}  // namespace hasrun
