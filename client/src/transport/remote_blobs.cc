#include "client/src/transport/remote_blobs.h"

#include <algorithm>

#include "client/src/transport/connection.h"
#include "common/limits.h"
#include "common/status.h"
#include "hasrun/v1/blobs.grpc.pb.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

using Stub = v1::Blobs::Stub;

// Enough for a slow link. A dead one is noticed sooner, by its pings.
absl::Duration TimeoutFor(uint64_t size_bytes) {
  constexpr double kSlowestBytesPerSecond = 20'000;
  return absl::Minutes(1) + absl::Seconds(static_cast<double>(size_bytes) /
                                          kSlowestBytesPerSecond);
}

template <typename Request>
Request RequestFor(const Connection& connection,
                   absl::Span<const Digest> digests) {
  Request request;
  request.set_namespace_name(connection.settings().namespace_name);
  for (const Digest& digest : digests) ToProto(digest, request.add_digests());
  return request;
}

template <typename Request>
Request RequestFor(const Connection& connection, const Digest& digest) {
  Request request;
  request.set_namespace_name(connection.settings().namespace_name);
  ToProto(digest, request.mutable_digest());
  return request;
}

bool IsOnThisHost(const Connection& connection) {
  const std::string& address = connection.settings().address;
  return address.empty() || address.starts_with("unix:");
}

// A local failure must not pass for the server's, or be tried again.
class LocalFailure {
 public:
  bool Record(absl::Status status, grpc::ClientContext& context) {
    status_ = std::move(status);
    if (!status_.ok()) context.TryCancel();
    return !status_.ok();
  }
  absl::Status EndAttempt(const grpc::Status& stream) const {
    return status_.ok() ? FromGrpc(stream) : absl::OkStatus();
  }
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

absl::StatusOr<uint64_t> ReceivedBytes(Connection& connection,
                                       const Digest& digest,
                                       const std::string& upload_id) {
  auto request = RequestFor<v1::QueryWriteRequest>(connection, digest);
  request.set_upload_id(upload_id);
  ASSIGN_OR_RETURN(const v1::WriteResponse response,
                   connection.Call(TimeoutFor(0), &Stub::QueryWrite, request));
  return std::min(response.received_bytes(), digest.size_bytes());
}

}  // namespace

absl::StatusOr<std::vector<size_t>> FindMissingBlobs(
    Connection& connection, absl::Span<const Digest> digests) {
  std::vector<size_t> missing;
  for (size_t first = 0; first < digests.size(); first += limits::kBatchItems) {
    const auto batch = digests.subspan(first, limits::kBatchItems);
    ASSIGN_OR_RETURN(
        const v1::FindMissingResponse response,
        connection.Call(TimeoutFor(0), &Stub::FindMissing,
                        RequestFor<v1::FindMissingRequest>(connection, batch)));
    for (const uint32_t position : response.missing()) {
      if (position < batch.size()) missing.push_back(first + position);
    }
  }
  return missing;
}

absl::StatusOr<bool> HoldBlobs(Connection& connection,
                               absl::Span<const Digest> digests) {
  for (size_t first = 0; first < digests.size(); first += limits::kBatchItems) {
    ASSIGN_OR_RETURN(
        const v1::HoldResponse response,
        connection.Call(
            TimeoutFor(0), &Stub::Hold,
            RequestFor<v1::HoldRequest>(
                connection, digests.subspan(first, limits::kBatchItems))));
    if (!response.missing().empty()) return false;
  }
  return true;
}

absl::Status WriteBlobBatch(Connection& connection,
                            std::vector<std::pair<Digest, std::string>> blobs) {
  v1::WriteBatchRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  uint64_t size_bytes = 0;
  for (auto& [digest, bytes] : blobs) {
    size_bytes += bytes.size();
    v1::Blob* blob = request.add_blobs();
    ToProto(digest, blob->mutable_digest());
    blob->set_data(std::move(bytes));
  }
  RETURN_IF_ERROR(
      connection.Call(TimeoutFor(size_bytes), &Stub::WriteBatch, request)
          .status());
  connection.activity().bytes_uploaded += size_bytes;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadBlobBatch(
    Connection& connection, absl::Span<const Digest> digests) {
  ASSIGN_OR_RETURN(
      v1::ReadBatchResponse response,
      connection.Call(TimeoutFor(limits::kBatchBytes), &Stub::ReadBatch,
                      RequestFor<v1::ReadBatchRequest>(connection, digests)));
  std::vector<std::string> blobs;
  for (std::string& bytes : *response.mutable_data()) {
    connection.activity().bytes_downloaded += bytes.size();
    blobs.push_back(std::move(bytes));
  }
  blobs.resize(digests.size());
  return blobs;
}

absl::Status WriteBlob(
    Connection& connection, const Digest& digest,
    absl::FunctionRef<absl::Status(uint64_t, absl::Span<char>)> fill) {
  // A server that keeps dying at the same point must not keep us for ever.
  constexpr int kAttempts = 100;
  auto request = RequestFor<v1::WriteRequest>(connection, digest);
  request.set_upload_id(RandomBytes(16));
  LocalFailure local;
  int attempts = 0;
  const auto attempt = [&](const Connection::Channel& channel,
                           grpc::ClientContext& context) -> absl::Status {
    if (attempts == kAttempts) {
      return absl::AbortedError("the upload broke off again and again");
    }
    uint64_t offset = 0;
    if (attempts++ > 0) {
      ASSIGN_OR_RETURN(offset,
                       ReceivedBytes(connection, digest, request.upload_id()));
    }
    request.set_offset(offset);
    v1::WriteResponse response;
    const auto stream = Stub(channel).Write(&context, &response);
    std::string& chunk = *request.mutable_data();
    do {
      chunk.resize(std::min(digest.size_bytes() - offset, limits::kChunkBytes));
      if (local.Record(fill(offset, absl::MakeSpan(chunk)), context)) break;
      if (!stream->Write(request)) break;
      offset += chunk.size();
      connection.activity().bytes_uploaded += chunk.size();
    } while (offset < digest.size_bytes());
    stream->WritesDone();
    const absl::Status status = local.EndAttempt(stream->Finish());
    const bool unfinished =
        status.ok() && local.status().ok() && !response.complete();
    return unfinished || absl::IsAborted(status)
               ? absl::UnavailableError("the upload broke off")
               : status;
  };
  RETURN_IF_ERROR(connection.Call(TimeoutFor(digest.size_bytes()), attempt));
  return local.status();
}

bool OfferFile(Connection& connection, const Digest& digest,
               const std::string& path) {
  if (!IsOnThisHost(connection)) return false;
  auto request = RequestFor<v1::WriteRequest>(connection, digest);
  request.set_source_path(path);
  v1::WriteResponse response;
  const absl::Status status = connection.Call(
      TimeoutFor(digest.size_bytes()),
      [&](const Connection::Channel& channel, grpc::ClientContext& context) {
        request.set_upload_id(RandomBytes(16));
        const auto stream = Stub(channel).Write(&context, &response);
        stream->WriteLast(request, {});
        return FromGrpc(stream->Finish());
      });
  if (!status.ok() || !response.complete()) return false;
  connection.activity().bytes_uploaded += digest.size_bytes();
  return true;
}

absl::StatusOr<Descriptor> ReadBlob(
    Connection& connection, const Digest& digest,
    absl::FunctionRef<absl::Status(std::string&)> consume) {
  auto request = RequestFor<v1::ReadRequest>(connection, digest);
  // Another host's server has no business naming files on this one.
  request.set_accept_path(IsOnThisHost(connection));
  LocalFailure local;
  std::string path;
  const auto attempt = [&](const Connection::Channel& channel,
                           grpc::ClientContext& context) {
    const auto stream = Stub(channel).Read(&context, request);
    v1::ReadResponse response;
    while (stream->Read(&response)) {
      if (request.accept_path()) path = response.path();
      const size_t size_bytes = response.data().size();
      request.set_offset(request.offset() + size_bytes);
      connection.activity().bytes_downloaded += size_bytes;
      if (local.Record(request.offset() > digest.size_bytes()
                           ? absl::DataLossError("the blob is too long")
                           : consume(*response.mutable_data()),
                       context)) {
        break;
      }
    }
    return local.EndAttempt(stream->Finish());
  };
  while (true) {
    RETURN_IF_ERROR(connection.Call(TimeoutFor(digest.size_bytes()), attempt));
    RETURN_IF_ERROR(local.status());
    if (path.empty()) return Descriptor();
    absl::StatusOr<Descriptor> file = Open(std::exchange(path, ""), O_RDONLY);
    if (file.ok()) return file;
    request.set_accept_path(false);
  }
}

absl::Status ReportDamage(Connection& connection,
                          absl::Span<const Digest> digests) {
  uint64_t size_bytes = 0;
  for (const Digest& digest : digests) size_bytes += digest.size_bytes();
  return connection
      .Call(TimeoutFor(size_bytes), &Stub::ReportDamage,
            RequestFor<v1::ReportDamageRequest>(connection, digests))
      .status();
}

}  // namespace hasrun
