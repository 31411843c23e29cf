// The requests on refs.
#include "client/agent/operations.h"
#include "client/src/transport/remote_refs.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {
namespace {

RefSpace SpaceOf(const Fields& request) {
  return static_cast<RefSpace>(
      request.Choice("space", {"names", "objects", "hashes"}));
}

Json Describe(const Ref& ref, Reply& reply) {
  Json json = {{"name", reply.Text(ref.name)},
               {"note", reply.Text(ref.note)},
               {"user", ValidUtf8(ref.user)},
               {"time", absl::ToDoubleSeconds(ref.time - absl::UnixEpoch())}};
  if (const Digest* digest = std::get_if<Digest>(&ref.target)) {
    json["digest"] = digest->ToString();
  } else {
    json["fingerprint"] = std::get<Fingerprint>(ref.target).ToString();
  }
  return json;
}

absl::Status Answer(const absl::StatusOr<std::vector<Ref>>& refs,
                    Reply& reply) {
  RETURN_IF_ERROR(refs.status());
  Json& list = reply.header["refs"] = Json::array();
  for (const Ref& ref : *refs) list.push_back(Describe(ref, reply));
  return absl::OkStatus();
}

}  // namespace

absl::Status GetNames(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"space", "names"});
  const RefSpace space = SpaceOf(request);
  const std::vector<std::string> names = request.Paths("names");
  RETURN_IF_ERROR(request.status());
  ASSIGN_OR_RETURN(const auto refs,
                   GetRefs(host.session.connection(), space, names));
  Json& list = reply.header["refs"] = Json::array();
  for (const std::optional<Ref>& ref : refs)
    list.push_back(ref ? Describe(*ref, reply) : Json());
  return absl::OkStatus();
}

absl::Status SetNames(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"space", "refs", "replace"});
  const RefSpace space = SpaceOf(request);
  const IfBound if_bound =
      request.Flag("replace") ? IfBound::kReplace : IfBound::kRefuse;
  std::vector<Ref> refs;
  for (const Fields& fields : request.Objects("refs")) {
    fields.AllowOnly({"name", "fingerprint", "digest", "note"});
    Ref& ref =
        refs.emplace_back(Ref{fields.Path("name"), {}, fields.Bytes("note")});
    if (fields.Has("digest")) {
      ref.target = fields.DigestAt("digest");
    } else {
      ref.target = fields.FingerprintAt("fingerprint");
    }
  }
  RETURN_IF_ERROR(request.status());
  return Answer(SetRefs(host.session.connection(), space, refs, if_bound),
                reply);
}

absl::Status DeleteNames(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"space", "names"});
  const RefSpace space = SpaceOf(request);
  const std::vector<std::string> names = request.Paths("names");
  RETURN_IF_ERROR(request.status());
  ASSIGN_OR_RETURN(reply.header["deleted"],
                   DeleteRefs(host.session.connection(), space, names));
  return absl::OkStatus();
}

absl::Status ListNames(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"space", "prefix"});
  const RefSpace space = SpaceOf(request);
  const std::string prefix = request.Path("prefix");
  RETURN_IF_ERROR(request.status());
  return Answer(ListRefs(host.session.connection(), space, prefix), reply);
}

}  // namespace hasrun::agent
