#include "tests/faults/calls.h"

#include <utility>

#include "hasrun/v1/admin.pb.h"
#include "proto/convert.h"
#include "proto/reapi_convert.h"
#include "tests/server/daemon_fixture.h"

namespace hasrun {
namespace {

constexpr absl::string_view kActionCache =
    "/build.bazel.remote.execution.v2.ActionCache/";

template <typename Request>
Request ForAction(const std::string& instance, const Fingerprint& fingerprint) {
  Request request;
  request.set_instance_name(instance);
  request.mutable_action_digest()->set_hash(fingerprint.ToString());
  request.mutable_action_digest()->set_size_bytes(1);
  return request;
}

template <typename Request>
Request Choosing(const Fingerprint& fingerprint) {
  Request request;
  request.mutable_selector()->add_fingerprints(fingerprint.ToString());
  return request;
}

// Some calls take a fingerprint that isn't stored for an error.
template <typename Response>
absl::StatusOr<Response> OrNone(absl::StatusOr<Response> response) {
  return absl::IsNotFound(response.status()) ? Response() : response;
}

absl::Status WrongBytes(const Digest& digest) {
  return absl::DataLossError("wrong bytes came for " + digest.ToString());
}

}  // namespace

Calls::Calls(Channels channels, std::string namespace_name,
             std::mt19937_64& random)
    : channels_(std::move(channels)),
      namespace_name_(std::move(namespace_name)),
      random_(random) {}

const std::shared_ptr<grpc::Channel>& Calls::AnyChannel() {
  return channels_[channels_.size() == 1 ? 0 : random_() % channels_.size()];
}

template <typename Response, typename Request>
absl::StatusOr<Response> Calls::Call(const std::string& method,
                                     Request request) {
  request.set_namespace_name(namespace_name_);
  return CallOn<Response>(AnyChannel(), method, request);
}

absl::Status Calls::Stream(const Digest& digest, const std::string& bytes) {
  const size_t split = random_() % bytes.size();
  v1::WriteRequest first;
  first.set_namespace_name(namespace_name_);
  *first.mutable_digest() = MessageOf(digest);
  first.set_upload_id(RandomString(random_, 16));
  first.set_data(bytes.substr(0, split));
  v1::WriteRequest second;
  second.set_data(bytes.substr(split));
  return Exchange(AnyChannel(), "/hasrun.v1.Blobs/Write",
                  {first.SerializeAsString(), second.SerializeAsString()})
      .status();
}

absl::Status Calls::Upload(const Step& step) {
  v1::FindMissingRequest find;
  for (const auto& [digest, bytes] : step.blobs()) {
    *find.add_digests() = MessageOf(digest);
  }
  ASSIGN_OR_RETURN(const auto found,
                   Call<v1::FindMissingResponse>("Blobs/FindMissing", find));
  v1::WriteBatchRequest batch;
  for (const uint32_t position : found.missing()) {
    const auto& [digest, bytes] = *std::next(step.blobs().begin(), position);
    if (random_() % (IsSmall(digest) ? 8 : 2) == 0) {
      RETURN_IF_ERROR(Stream(digest, bytes));
    } else {
      AddBlob(bytes, *batch.add_blobs());
    }
  }
  return Call<v1::WriteBatchResponse>("Blobs/WriteBatch", batch).status();
}

Calls::Answer Calls::Publish(const Step& step, bool replace) {
  v1::PublishRequest request = RequestOf(step);
  if (replace) request.add_replaces(std::string(step.fingerprint().bytes()));
  if (random_() % 2 == 0) {
    RETURN_IF_ERROR(Upload(step));
    request.clear_blobs();
  }
  ASSIGN_OR_RETURN(const auto response,
                   Call<v1::PublishResponse>("Cache/Publish", request));
  if (response.outcome() != v1::PublishResponse::MISSING_BLOBS) {
    return response.entry().provenance().label();
  }
  for (const v1::Digest& digest : response.missing()) {
    if (digest.sha256() == request.entry().standard_output().sha256()) {
      return absl::DataLossError("an upload wasn't held for its entry");
    }
  }
  return absl::AbortedError("a shared blob went with another entry");
}

Calls::Answer Calls::Lookup(const Fingerprint& fingerprint, bool peek) {
  v1::LookupRequest request;
  request.add_fingerprints(std::string(fingerprint.bytes()));
  request.set_peek(peek);
  request.set_inline_bytes(random_() % 4 == 0 ? 300'000 : 0);
  ASSIGN_OR_RETURN(const auto response,
                   Call<v1::LookupResponse>("Cache/Lookup", request));
  for (const v1::Blob& blob : response.results(0).blobs()) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(blob.digest()));
    if (Digest::Of(blob.data()) != digest) return WrongBytes(digest);
  }
  return response.results(0).entry().provenance().label();
}

Calls::Answer Calls::UpdateAction(const Step& step) {
  RETURN_IF_ERROR(Upload(step));
  auto request = ForAction<reapi::UpdateActionResultRequest>(
      namespace_name_, step.fingerprint());
  reapi::ActionResult& result = *request.mutable_action_result();
  const std::string version = step.publication().entry.provenance().label();
  result.mutable_execution_metadata()->set_worker(version);
  for (const auto& [digest, bytes] : step.blobs()) {
    reapi::OutputFile& file = *result.add_output_files();
    file.set_path(digest.ToString());
    ToProto(digest, file.mutable_digest());
  }
  const absl::Status status =
      CallOn<reapi::ActionResult>(
          AnyChannel(), absl::StrCat(kActionCache, "UpdateActionResult"),
          request)
          .status();
  if (absl::IsFailedPrecondition(status))
    return absl::AbortedError(status.message());
  RETURN_IF_ERROR(status);
  return version;
}

Calls::Answer Calls::GetAction(const Fingerprint& fingerprint) {
  ASSIGN_OR_RETURN(
      const auto result,
      OrNone(CallOn<reapi::ActionResult>(
          AnyChannel(), absl::StrCat(kActionCache, "GetActionResult"),
          ForAction<reapi::GetActionResultRequest>(namespace_name_,
                                                   fingerprint))));
  return result.execution_metadata().worker();
}

Calls::Answer Calls::ReadStream(const Digest& digest) {
  v1::ReadRequest request;
  request.set_namespace_name(namespace_name_);
  *request.mutable_digest() = MessageOf(digest);
  ASSIGN_OR_RETURN(const std::vector<std::string> messages,
                   Exchange(AnyChannel(), "/hasrun.v1.Blobs/Read",
                            {request.SerializeAsString()}));
  std::string bytes;
  for (const std::string& message : messages) {
    v1::ReadResponse piece;
    if (!piece.ParseFromString(message)) return WrongBytes(digest);
    bytes += piece.data();
  }
  return bytes;
}

absl::Status Calls::ReadAll(const Step& step) {
  v1::ReadBatchRequest batch;
  for (const auto& [digest, bytes] : step.blobs()) {
    if (IsSmall(digest) || random_() % 2 == 0) {
      *batch.add_digests() = MessageOf(digest);
      continue;
    }
    ASSIGN_OR_RETURN(const std::string read, ReadStream(digest));
    if (read != bytes) return WrongBytes(digest);
  }
  ASSIGN_OR_RETURN(const auto response,
                   Call<v1::ReadBatchResponse>("Blobs/ReadBatch", batch));
  if (!response.missing().empty()) return absl::NotFoundError("no such blob");
  for (int i = 0; i < batch.digests_size(); ++i) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(batch.digests(i)));
    if (response.data(i) != step.blobs().at(digest)) return WrongBytes(digest);
  }
  return absl::OkStatus();
}

Calls::Answer Calls::Pin(const Fingerprint& fingerprint, bool pinned) {
  auto request = Choosing<v1::PinRequest>(fingerprint);
  request.set_pinned(pinned);
  ASSIGN_OR_RETURN(const auto response,
                   OrNone(Call<v1::PinResponse>("Admin/Pin", request)));
  return response.entries() > 0 ? "done" : "";
}

Calls::Answer Calls::IsPinned(const Fingerprint& fingerprint) {
  ASSIGN_OR_RETURN(const auto response,
                   OrNone(Call<v1::ListSummariesResponse>(
                       "Admin/ListSummaries",
                       Choosing<v1::ListSummariesRequest>(fingerprint))));
  return !response.entries().empty() && response.entries(0).pinned() ? "pinned"
                                                                     : "";
}

Calls::Answer Calls::Evict(const Fingerprint& fingerprint, bool force) {
  auto request = Choosing<v1::EvictRequest>(fingerprint);
  request.set_force(force);
  ASSIGN_OR_RETURN(const auto response,
                   OrNone(Call<v1::EvictResponse>("Admin/Evict", request)));
  if (response.protected_entries() > 0) return "protected";
  return response.entries() > 0 ? "done" : "";
}

absl::Status Calls::SetQuota(uint64_t size_bytes) {
  v1::ConfigureNamespaceRequest request;
  request.set_quota_bytes(size_bytes);
  return Call<v1::Namespace>("Admin/ConfigureNamespace", request).status();
}

absl::Status Calls::Collect(bool end_holds) {
  v1::CollectRequest request;
  request.set_end_holds(end_holds);
  return Call<v1::CollectResponse>("Admin/Collect", request).status();
}

absl::Status Calls::Check() {
  v1::CheckRequest request;
  request.set_read_fraction(1);
  ASSIGN_OR_RETURN(const auto response,
                   Call<v1::CheckResponse>("Admin/Check", request));
  return response.problems() == 0
             ? absl::OkStatus()
             : absl::DataLossError(response.descriptions(0));
}

absl::StatusOr<uint64_t> Calls::SizeBytes() {
  ASSIGN_OR_RETURN(
      const auto response,
      Call<v1::Namespace>("Admin/GetNamespace", v1::GetNamespaceRequest()));
  return response.size_bytes();
}

}  // namespace hasrun
