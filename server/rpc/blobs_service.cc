#include <utility>

#include "hasrun/v1/blobs.grpc.pb.h"
#include "proto/convert.h"
#include "server/rpc/services.h"
#include "server/rpc/streams.h"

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
                      Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(QueryWrite, v1::QueryWriteRequest, v1::WriteResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(ReportDamage, v1::ReportDamageRequest,
                      v1::ReportDamageResponse, Role::kReader, Lane::kLong)

  grpc::ServerReadReactor<grpc::ByteBuffer>* Write(
      grpc::CallbackServerContext* context,
      grpc::ByteBuffer* response) override {
    return StartWriteStream(cache_, dispatcher_, *context, *response);
  }

  grpc::ServerWriteReactor<grpc::ByteBuffer>* Read(
      grpc::CallbackServerContext* context,
      const grpc::ByteBuffer* request) override {
    return StartReadStream(cache_, dispatcher_, *context, *request);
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
    ASSIGN_OR_RETURN(const auto missing,
                     cache_.blobs.HoldForPointers(caller.scope, digests));
    response.mutable_missing()->Add(missing.begin(), missing.end());
    return absl::OkStatus();
  }

  absl::Status HandleWriteBatch(const Caller& caller,
                                const v1::WriteBatchRequest& request,
                                v1::WriteBatchResponse& /*response*/) {
    ASSIGN_OR_RETURN(const auto blobs, ParseBlobs(request.blobs()));
    RETURN_IF_ERROR(Verify(blobs));
    return cache_.blobs.Write(caller.scope, blobs, Durability::kSynced);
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
    return absl::OkStatus();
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
};

}  // namespace

std::unique_ptr<grpc::Service> NewBlobsService(Cache& cache,
                                               Dispatcher& dispatcher) {
  return std::make_unique<BlobsService>(cache, dispatcher);
}

}  // namespace hasrun
