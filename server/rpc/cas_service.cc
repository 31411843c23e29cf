// The Remote Execution API's ContentAddressableStorage.
#include <algorithm>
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

// Returns the bytes saved. Each item that doesn't pay in a row makes it pass
// over more of the next.
uint64_t CompressItems(reapi::BatchReadBlobsResponse& response) {
  Compressor compressor;
  std::string frame;
  uint64_t saved_bytes = 0;
  int failures = 0;
  for (int i = 0; i < response.responses_size(); i += 1 + failures) {
    auto& item = *response.mutable_responses(i);
    if (item.data().empty()) continue;
    if (!compressor.Compress(item.data(), frame)) {
      ++failures;
      continue;
    }
    failures = 0;
    saved_bytes += item.data().size() - frame.size();
    item.set_data(frame);
    item.set_compressor(reapi::Compressor::ZSTD);
  }
  return saved_bytes;
}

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
  HASRUN_UNARY_METHOD(BatchReadBlobs, reapi::BatchReadBlobsRequest,
                      reapi::BatchReadBlobsResponse, Role::kReader,
                      Lane::kTransfer)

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
                                    reapi::BatchReadBlobsResponse& response) {
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    ASSIGN_OR_RETURN(const auto digests, ParseHexDigests(request.digests()));
    uint64_t size_bytes = 0;
    for (const Digest& digest : digests) size_bytes += digest.size_bytes();
    RETURN_IF_ERROR(
        CheckCount("bytes of blobs", size_bytes, limits::kBatchBytes));
    // These clients have no way to report damage, so the server looks for it.
    ASSIGN_OR_RETURN(auto contents,
                     cache_.blobs.ReadAllVerified(caller.scope, digests));
    for (int i = 0; i < request.digests_size(); ++i) {
      auto& answer = *response.add_responses();
      *answer.mutable_digest() = request.digests(i);
      std::optional<std::string>& bytes = contents[i];
      ToProto(bytes ? absl::OkStatus() : absl::NotFoundError(""),
              answer.mutable_status());
      if (bytes) {
        answer.set_data(*std::move(bytes));
      } else {
        size_bytes -= digests[i].size_bytes();
      }
    }
    cache_.storage.counters.bytes_sent += size_bytes;
    if (cache_.storage.options.compression != Compression::kNever &&
        std::ranges::count(request.acceptable_compressors(),
                           reapi::Compressor::ZSTD) > 0) {
      cache_.storage.counters.bytes_saved_sending += CompressItems(response);
    }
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
