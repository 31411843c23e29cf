// The Remote Execution API's ContentAddressableStorage.
#include <algorithm>
#include <tuple>
#include <utility>

#include "common/compression.h"
#include "proto/reapi_convert.h"
#include "reapi/remote_execution.grpc.pb.h"
#include "server/rpc/missing_query.h"
#include "server/rpc/services.h"
#include "server/rpc/streams.h"
#include "server/rpc/tree_stream.h"

namespace hasrun {
namespace {

using Cas = reapi::ContentAddressableStorage;
using CasMethods =
    Wrapped<Cas::Service, Cas::WithRawCallbackMethod_FindMissingBlobs,
            Cas::WithRawCallbackMethod_BatchUpdateBlobs,
            Cas::WithRawCallbackMethod_BatchReadBlobs,
            Cas::WithRawCallbackMethod_GetTree>::Type;

void ToProto(const absl::Status& status, reapi::Status* message) {
  message->set_code(status.raw_code());
  if (!status.ok()) message->set_message(std::string(status.message()));
}

absl::StatusOr<std::vector<Digest>> ParseHexDigests(
    const Repeated<reapi::Digest>& messages) {
  std::vector<Digest> digests;
  digests.reserve(messages.size());
  for (const reapi::Digest& message : messages) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(message));
    digests.push_back(digest);
  }
  return digests;
}

// Verifies the items of one batch.
class BatchIntake {
 public:
  // Leaves the item's data plain, and points into it.
  absl::StatusOr<ClaimedBlob> Accept(
      reapi::BatchUpdateBlobsRequest::Request& item) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(item.digest()));
    if (item.compressor() == reapi::Compressor::ZSTD) {
      RETURN_IF_ERROR(Decompress(digest.size_bytes(), *item.mutable_data()));
    } else if (item.compressor() != reapi::Compressor::IDENTITY) {
      return InvalidArgument("the only compressor is zstd");
    }
    RETURN_IF_ERROR(CheckDigest(digest, Digest::Of(item.data())));
    return ClaimedBlob{digest, item.data()};
  }

  uint64_t saved_bytes() const { return saved_bytes_; }

 private:
  // Clients may fill a batch by its compressed size.
  static constexpr size_t kPlainBytes = 8 * limits::kBatchBytes;

  absl::Status Decompress(uint64_t size_bytes, std::string& data) {
    RETURN_IF_ERROR(CheckCount("bytes of decompressed blobs",
                               plain_bytes_ + size_bytes, kPlainBytes));
    plain_bytes_ += size_bytes;
    const size_t packed_bytes = data.size();
    ASSIGN_OR_RETURN(data, decompressor_.DecompressAll(data, size_bytes));
    saved_bytes_ += size_bytes - std::min(size_bytes, packed_bytes);
    return absl::OkStatus();
  }

  Decompressor decompressor_;
  uint64_t plain_bytes_ = 0;
  uint64_t saved_bytes_ = 0;
};

// Encodes a BatchReadBlobsResponse. Making a message of each item would take
// longer than reading it.
class BatchAnswer {
 public:
  BatchAnswer(std::string& encoded, bool compress)
      : encoded_(encoded), compress_(compress) {}

  void Add(const reapi::Digest& digest,
           const std::optional<std::string>& blob) {
    using Item = reapi::BatchReadBlobsResponse::Response;
    absl::string_view data;
    if (blob) data = *blob;
    const bool packed = Compress(data);
    sent_bytes += data.size();
    if (packed) {
      saved_bytes += data.size() - frame_.size();
      data = frame_;
    }
    *rest_.mutable_digest() = digest;
    ToProto(blob ? absl::OkStatus() : absl::NotFoundError(""),
            rest_.mutable_status());
    rest_.set_compressor(packed ? reapi::Compressor::ZSTD
                                : reapi::Compressor::IDENTITY);
    AppendFieldHeader(reapi::BatchReadBlobsResponse::kResponsesFieldNumber,
                      rest_.ByteSizeLong() + FieldBytes(data.size()), encoded_);
    std::ignore = rest_.AppendToString(&encoded_);
    AppendFieldHeader(Item::kDataFieldNumber, data.size(), encoded_);
    encoded_.append(data.data(), data.size());
  }

  uint64_t sent_bytes = 0;
  uint64_t saved_bytes = 0;

 private:
  // Each item that doesn't pay in a row makes it pass over more of the next.
  bool Compress(absl::string_view data) {
    if (!compress_ || data.empty() || to_pass_-- > 0) return false;
    const bool paid = compressor_.Compress(data, frame_);
    to_pass_ = failures_ = paid ? 0 : failures_ + 1;
    return paid;
  }

  std::string& encoded_;
  const bool compress_;
  // An item without its data.
  reapi::BatchReadBlobsResponse::Response rest_;
  Compressor compressor_;
  std::string frame_;
  int failures_ = 0;
  int to_pass_ = 0;
};

class CasService final : public CasMethods {
 public:
  CasService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(FindMissingBlobs, MissingQuery, std::string,
                      Role::kReader, Lane::kWrite)
  HASRUN_UNARY_METHOD(BatchUpdateBlobs, reapi::BatchUpdateBlobsRequest,
                      reapi::BatchUpdateBlobsResponse, Role::kWriter,
                      Lane::kWrite)
  HASRUN_UNARY_METHOD(BatchReadBlobs, reapi::BatchReadBlobsRequest, std::string,
                      Role::kReader, Lane::kTransfer)

  grpc::ServerWriteReactor<grpc::ByteBuffer>* GetTree(
      grpc::CallbackServerContext* context,
      const grpc::ByteBuffer* request) override {
    return StartTreeStream(cache_.blobs, dispatcher_, *context, *request);
  }

  absl::Status HandleFindMissingBlobs(const Caller& caller,
                                      const MissingQuery& query,
                                      std::string& response) {
    ASSIGN_OR_RETURN(const auto missing,
                     cache_.blobs.FindMissing(caller.scope, query.digests()));
    response = query.Answer(missing);
    return absl::OkStatus();
  }

  absl::Status HandleBatchUpdateBlobs(
      const Caller& caller, reapi::BatchUpdateBlobsRequest& request,
      reapi::BatchUpdateBlobsResponse& response) {
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    std::vector<ClaimedBlob> accepted;
    BatchIntake intake;
    for (auto& item : *request.mutable_requests()) {
      const absl::StatusOr<ClaimedBlob> blob = intake.Accept(item);
      if (blob.ok()) accepted.push_back(*blob);
      auto& answer = *response.add_responses();
      *answer.mutable_digest() = item.digest();
      ToProto(blob.status(), answer.mutable_status());
    }
    cache_.storage.counters.bytes_saved_receiving += intake.saved_bytes();
    return cache_.blobs.Write(caller.scope, accepted, Durability::kSynced,
                              LinkOf(caller, Link::kPresumedSlow));
  }

  absl::Status HandleBatchReadBlobs(const Caller& caller,
                                    const reapi::BatchReadBlobsRequest& request,
                                    std::string& response) {
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    ASSIGN_OR_RETURN(const auto digests, ParseHexDigests(request.digests()));
    uint64_t size_bytes = 0;
    for (const Digest& digest : digests) size_bytes += digest.size_bytes();
    RETURN_IF_ERROR(
        CheckCount("bytes of blobs", size_bytes, limits::kBatchBytes));
    // These clients have no way to report damage, so the server looks for it.
    ASSIGN_OR_RETURN(const auto contents,
                     cache_.blobs.ReadAllVerified(caller.scope, digests));
    constexpr size_t kFramingBytes = 100;
    response.reserve(size_bytes + digests.size() * kFramingBytes);
    BatchAnswer answer(
        response, cache_.storage.options.compression != Compression::kNever &&
                      std::ranges::count(request.acceptable_compressors(),
                                         reapi::Compressor::ZSTD) > 0);
    for (int i = 0; i < request.digests_size(); ++i) {
      answer.Add(request.digests(i), contents[i]);
    }
    cache_.storage.counters.bytes_sent += answer.sent_bytes;
    cache_.storage.counters.bytes_saved_sending += answer.saved_bytes;
    return absl::OkStatus();
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewCasService(Cache& cache,
                                             Dispatcher& dispatcher) {
  return std::make_unique<CasService>(cache, dispatcher);
}

}  // namespace hasrun
