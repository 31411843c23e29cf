#include "client/src/transport/remote_blobs.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "client/src/config/compression_setting.h"
#include "client/src/transport/blob_packing.h"
#include "client/src/transport/connection.h"
#include "common/compression.h"
#include "common/limits.h"
#include "common/parallel.h"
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

Compression Setting() {
  return CompressionSetting().value_or(Compression::kAuto);
}

Link LinkOf(const Connection& connection, const LinkGauge& gauge) {
  if (IsOnThisHost(connection)) return Link::kLocal;
  return gauge.slow() ? Link::kPresumedSlow : Link::kPresumedFast;
}

Pacer PacerFor(const Connection& connection, const LinkGauge& gauge) {
  return {Setting(), LinkOf(connection, gauge)};
}

// Sends a stream's chunks, compressed while the link leaves time for that.
class ChunkSender {
 public:
  ChunkSender(grpc::ClientWriter<v1::WriteRequest>& stream,
              v1::WriteRequest request, Pacer pacer)
      : stream_(stream), request_(std::move(request)), pacer_(pacer) {}

  // False if the stream has ended. Only borrows the chunk's buffer.
  bool Send(std::string& chunk) {
    absl::Time start = absl::Now();
    const bool compressed =
        pacer_.ShouldCompress() && compressor_.Compress(chunk, frame_);
    if (compressed) {
      pacer_.NoteCompressed(chunk.size(), absl::Now() - start);
      start = absl::Now();
    }
    std::string& bytes = compressed ? frame_ : chunk;
    std::string& field =
        compressed ? *request_.mutable_zstd_data() : *request_.mutable_data();
    field.swap(bytes);
    const bool open = stream_.Write(request_);
    field.swap(bytes);
    pacer_.NoteSent(bytes.size(), absl::Now() - start);
    wire_bytes_ += bytes.size();
    return open;
  }

  uint64_t wire_bytes() const { return wire_bytes_; }

 private:
  grpc::ClientWriter<v1::WriteRequest>& stream_;
  v1::WriteRequest request_;
  Pacer pacer_;
  Compressor compressor_;
  std::string frame_;
  uint64_t wire_bytes_ = 0;
};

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

// The positions that `method` calls missing. Its calls overlap, since on a long
// link they mostly wait.
template <typename Request, typename Response>
absl::StatusOr<std::vector<size_t>> AskMissing(
    Connection& connection,
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    absl::Span<const Digest> digests) {
  constexpr size_t kCallsAtOnce = 8;
  std::vector<std::vector<size_t>> answers(
      (digests.size() + limits::kBatchItems - 1) / limits::kBatchItems);
  const auto ask = [&](size_t call) -> absl::Status {
    const size_t first = call * limits::kBatchItems;
    const auto batch = digests.subspan(first, limits::kBatchItems);
    ASSIGN_OR_RETURN(const Response response,
                     connection.Call(TimeoutFor(0), method,
                                     RequestFor<Request>(connection, batch)));
    for (const uint32_t position : response.missing()) {
      if (position < batch.size()) answers[call].push_back(first + position);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ParallelFor(answers.size(), kCallsAtOnce, ask));
  std::vector<size_t> missing;
  for (const std::vector<size_t>& answer : answers) {
    missing.insert(missing.end(), answer.begin(), answer.end());
  }
  return missing;
}

}  // namespace

absl::StatusOr<std::vector<size_t>> FindMissingBlobs(
    Connection& connection, absl::Span<const Digest> digests) {
  return AskMissing(connection, &Stub::FindMissing, digests);
}

absl::StatusOr<bool> HoldBlobs(Connection& connection,
                               absl::Span<const Digest> digests) {
  ASSIGN_OR_RETURN(const std::vector<size_t> missing,
                   AskMissing(connection, &Stub::Hold, digests));
  return missing.empty();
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
  LinkGauge& gauge = connection.uplink();
  if (PacerFor(connection, gauge).ShouldCompress()) CompressBatch(request);
  const absl::Time start = absl::Now();
  RETURN_IF_ERROR(
      connection.Call(TimeoutFor(size_bytes), &Stub::WriteBatch, request)
          .status());
  gauge.NoteCall(request.GetCachedSize(), absl::Now() - start);
  connection.activity().bytes_uploaded += size_bytes;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadBlobBatch(
    Connection& connection, absl::Span<const Digest> digests) {
  auto request = RequestFor<v1::ReadBatchRequest>(connection, digests);
  LinkGauge& gauge = connection.downlink();
  request.set_compress(PacerFor(connection, gauge).ShouldCompress());
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(v1::ReadBatchResponse response,
                   connection.Call(TimeoutFor(limits::kBatchBytes),
                                   &Stub::ReadBatch, request));
  gauge.NoteCall(response.ByteSizeLong(), absl::Now() - start);
  ASSIGN_OR_RETURN(std::vector<std::string> blobs, BlobsOf(response, digests));
  for (const std::string& bytes : blobs) {
    connection.activity().bytes_downloaded += bytes.size();
  }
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
  // After a link went silent, the server keeps the upload for the old stream
  // for longer than we go on trying. Then it starts again under a new id.
  constexpr absl::Duration kPatienceWithOldStream = absl::Seconds(5);
  absl::Time refused_since = absl::InfiniteFuture();
  const auto attempt = [&](const Connection::Channel& channel,
                           grpc::ClientContext& context) -> absl::Status {
    if (attempts == kAttempts) {
      return absl::AbortedError("the upload broke off again and again");
    }
    uint64_t offset = 0;
    if (absl::Now() > refused_since + kPatienceWithOldStream) {
      request.set_upload_id(RandomBytes(16));
    }
    if (attempts++ > 0) {
      ASSIGN_OR_RETURN(offset,
                       ReceivedBytes(connection, digest, request.upload_id()));
    }
    request.set_offset(offset);
    v1::WriteResponse response;
    const auto stream = Stub(channel).Write(&context, &response);
    ChunkSender sender(*stream, request,
                       PacerFor(connection, connection.uplink()));
    const absl::Time start = absl::Now();
    std::string chunk;
    do {
      chunk.resize(std::min(digest.size_bytes() - offset, limits::kChunkBytes));
      if (local.Record(fill(offset, absl::MakeSpan(chunk)), context)) break;
      if (!sender.Send(chunk)) break;
      offset += chunk.size();
      connection.activity().bytes_uploaded += chunk.size();
    } while (offset < digest.size_bytes());
    stream->WritesDone();
    const absl::Status status = local.EndAttempt(stream->Finish());
    if (status.ok()) {
      connection.uplink().NoteCall(sender.wire_bytes(), absl::Now() - start);
    }
    refused_since = absl::IsAborted(status)
                        ? std::min(refused_since, absl::Now())
                        : absl::InfiniteFuture();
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
  request.set_accept_zstd(Setting() != Compression::kNever);
  LinkGauge& gauge = connection.downlink();
  request.set_slow_link(PacerFor(connection, gauge).ShouldCompress());
  const auto take = [&](std::string& chunk) {
    request.set_offset(request.offset() + chunk.size());
    connection.activity().bytes_downloaded += chunk.size();
    return request.offset() > digest.size_bytes()
               ? absl::DataLossError("the blob is too long")
               : consume(chunk);
  };
  LocalFailure local;
  std::string path;
  const auto attempt = [&](const Connection::Channel& channel,
                           grpc::ClientContext& context) {
    const absl::Time start = absl::Now();
    uint64_t wire_bytes = 0;
    const auto stream = Stub(channel).Read(&context, request);
    Unpacker unpacker;
    v1::ReadResponse response;
    while (stream->Read(&response)) {
      if (request.accept_path()) path = response.path();
      wire_bytes += response.ByteSizeLong();
      if (local.Record(unpacker.Unpack(response, take), context)) break;
    }
    const grpc::Status status = stream->Finish();
    if (status.ok()) gauge.NoteCall(wire_bytes, absl::Now() - start);
    return local.EndAttempt(status);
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
