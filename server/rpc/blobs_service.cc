#include <utility>

#include "absl/strings/str_join.h"
#include "common/compression.h"
#include "hasrun/v1/blobs.grpc.pb.h"
#include "proto/convert.h"
#include "server/cache/reader_holds.h"
#include "server/rpc/blobs_streams.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

using BlobsMethods =
    Wrapped<v1::Blobs::Service, v1::Blobs::WithRawCallbackMethod_FindMissing,
            v1::Blobs::WithRawCallbackMethod_Hold,
            v1::Blobs::WithRawCallbackMethod_WriteBatch,
            v1::Blobs::WithRawCallbackMethod_ReadBatch,
            v1::Blobs::WithRawCallbackMethod_Write,
            v1::Blobs::WithRawCallbackMethod_QueryWrite,
            v1::Blobs::WithRawCallbackMethod_Read,
            v1::Blobs::WithRawCallbackMethod_ReportDamage>::Type;

// Points `blobs` into `plain`.
absl::Status DecompressBatch(absl::string_view frames, std::string& plain,
                             std::vector<ClaimedBlob>& blobs) {
  uint64_t size_bytes = 0;
  for (const ClaimedBlob& blob : blobs) size_bytes += blob.digest.size_bytes();
  RETURN_IF_ERROR(
      CheckCount("bytes of blobs", size_bytes, limits::kBatchBytes));
  ASSIGN_OR_RETURN(plain, Decompressor().DecompressAll(frames, size_bytes));
  absl::string_view rest = plain;
  for (ClaimedBlob& blob : blobs) {
    blob.bytes = rest.substr(0, blob.digest.size_bytes());
    rest.remove_prefix(blob.bytes.size());
  }
  return absl::OkStatus();
}

class BlobsService final : public BlobsMethods {
 public:
  BlobsService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(FindMissing, v1::FindMissingRequest,
                      v1::FindMissingResponse, Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(Hold, v1::HoldRequest, v1::HoldResponse, Role::kReader,
                      Lane::kWrite)
  HASRUN_UNARY_METHOD(WriteBatch, v1::WriteBatchRequest, v1::WriteBatchResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(ReadBatch, v1::ReadBatchRequest, v1::ReadBatchResponse,
                      Role::kReader, Lane::kTransfer)
  HASRUN_UNARY_METHOD(QueryWrite, v1::QueryWriteRequest, v1::WriteResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(ReportDamage, v1::ReportDamageRequest,
                      v1::ReportDamageResponse, Role::kReader, Lane::kLong)

  grpc::ServerReadReactor<grpc::ByteBuffer>* Write(
      grpc::CallbackServerContext* context,
      grpc::ByteBuffer* response) override {
    return StartBlobsWrite(cache_, dispatcher_, *context, *response);
  }

  grpc::ServerWriteReactor<grpc::ByteBuffer>* Read(
      grpc::CallbackServerContext* context,
      const grpc::ByteBuffer* request) override {
    return StartBlobsRead(cache_, dispatcher_, *context, *request);
  }

  absl::Status HandleFindMissing(const Caller& caller,
                                 const v1::FindMissingRequest& request,
                                 v1::FindMissingResponse& response) {
    ASSIGN_OR_RETURN(const auto digests, ParseDigests(request.digests()));
    ASSIGN_OR_RETURN(const auto missing,
                     cache_.blobs.FindMissing(caller.scope, digests));
    response.mutable_missing()->Add(missing.begin(), missing.end());
    return absl::OkStatus();
  }

  absl::Status HandleHold(const Caller& caller, const v1::HoldRequest& request,
                          v1::HoldResponse& response) {
    ASSIGN_OR_RETURN(const auto digests, ParseDigests(request.digests()));
    if (caller.role == Role::kReader) {
      RETURN_IF_ERROR(reader_holds_.Admit(caller.scope.home, digests));
    }
    ASSIGN_OR_RETURN(const auto missing,
                     cache_.blobs.HoldForPointers(caller.scope, digests));
    response.mutable_missing()->Add(missing.begin(), missing.end());
    return absl::OkStatus();
  }

  absl::Status HandleWriteBatch(const Caller& caller,
                                const v1::WriteBatchRequest& request,
                                v1::WriteBatchResponse& /*response*/) {
    ASSIGN_OR_RETURN(auto blobs, ParseBlobs(request.blobs()));
    std::string plain;
    Link link = Link::kLocal;
    if (const std::string& frames = request.zstd_data(); !frames.empty()) {
      RETURN_IF_ERROR(DecompressBatch(frames, plain, blobs));
      cache_.storage.counters.bytes_saved_receiving +=
          plain.size() - std::min(plain.size(), frames.size());
      link = LinkOf(caller, Link::kPresumedSlow);
    }
    RETURN_IF_ERROR(Verify(blobs));
    return cache_.blobs.Write(caller.scope, blobs, Durability::kSynced, link);
  }

  absl::Status HandleReadBatch(const Caller& caller,
                               const v1::ReadBatchRequest& request,
                               v1::ReadBatchResponse& response) {
    ASSIGN_OR_RETURN(const auto digests, ParseDigests(request.digests()));
    uint64_t size_bytes = 0;
    for (const Digest& digest : digests) size_bytes += digest.size_bytes();
    RETURN_IF_ERROR(
        CheckCount("bytes of blobs", size_bytes, limits::kBatchBytes));
    ASSIGN_OR_RETURN(auto contents, cache_.blobs.Read(caller.scope, digests));
    for (uint32_t i = 0; i < contents.size(); ++i) {
      if (!contents[i]) {
        response.add_missing(i);
        size_bytes -= digests[i].size_bytes();
      }
      response.add_data(std::move(contents[i]).value_or(""));
    }
    cache_.storage.counters.bytes_sent += size_bytes;
    if (request.compress() &&
        cache_.storage.options.compression != Compression::kNever) {
      CompressBatch(response);
    }
    return absl::OkStatus();
  }

  // As a whole, since small blobs have more in common than within themselves.
  void CompressBatch(v1::ReadBatchResponse& response) {
    const std::string plain = absl::StrJoin(response.data(), "");
    std::string frame;
    if (!Compressor().Compress(plain, frame)) return;
    cache_.storage.counters.bytes_saved_sending += plain.size() - frame.size();
    response.clear_data();
    response.set_zstd_data(std::move(frame));
  }

  absl::Status HandleQueryWrite(const Caller& caller,
                                const v1::QueryWriteRequest& request,
                                v1::WriteResponse& response) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(request.digest()));
    ASSIGN_OR_RETURN(
        const Uploads::Progress progress,
        cache_.uploads.Query(caller.scope, digest, request.upload_id()));
    response.set_received_bytes(progress.received_bytes);
    response.set_complete(progress.complete);
    return absl::OkStatus();
  }

  absl::Status HandleReportDamage(const Caller& caller,
                                  const v1::ReportDamageRequest& request,
                                  v1::ReportDamageResponse& response) {
    ASSIGN_OR_RETURN(const auto digests, ParseDigests(request.digests()));
    ASSIGN_OR_RETURN(const auto missing,
                     cache_.blobs.Recheck(caller.scope, digests));
    response.mutable_missing()->Add(missing.begin(), missing.end());
    return absl::OkStatus();
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
  ReaderHolds reader_holds_{cache_.storage, cache_.space};
};

}  // namespace

std::unique_ptr<grpc::Service> NewBlobsService(Cache& cache,
                                               Dispatcher& dispatcher) {
  return std::make_unique<BlobsService>(cache, dispatcher);
}

}  // namespace hasrun
