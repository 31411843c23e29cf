#include "server/rpc/blobs_streams.h"

#include <sys/stat.h>

#include <utility>

#include "common/files.h"
#include "hasrun/v1/blobs.pb.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

absl::StatusOr<ReadPlan> ParseRead(const Dispatcher::Call& call,
                                   const grpc::ByteBuffer& bytes) {
  using Response = v1::ReadResponse;
  v1::ReadRequest request;
  RETURN_IF_ERROR(Parse(bytes, request));
  ReadPlan plan{.offset = request.offset(),
                .fields = {Response::kDataFieldNumber}};
  ASSIGN_OR_RETURN(plan.caller, call.Admit(request.namespace_name()));
  ASSIGN_OR_RETURN(plan.digest, FromProto(request.digest()));
  plan.end = plan.digest.size_bytes();
  if (plan.offset > plan.end) {
    return InvalidArgument("the offset ", plan.offset, " is past the end of ",
                           plan.digest.ToString());
  }
  if (request.accept_path() && plan.caller.local) {
    plan.path_field = Response::kPathFieldNumber;
  }
  if (request.accept_zstd()) plan.fields.zstd = Response::kZstdDataFieldNumber;
  plan.link = LinkOf(plan.caller, request.slow_link() ? Link::kPresumedSlow
                                                      : Link::kPresumedFast);
  return plan;
}

constexpr ReadDialect kRead{{"Read", Role::kReader, Lane::kTransfer},
                            ParseRead,
                            absl::StatusCode::kDataLoss};
constexpr Method kWrite{"Write", Role::kWriter, Lane::kWrite};

// Invalid unless `path` is a regular file of the blob's size.
Descriptor OpenSource(const std::string& path, const Digest& digest) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) != digest.size_bytes()) {
    return {};
  }
  return Open(path, O_RDONLY | O_NONBLOCK).value_or(Descriptor());
}

class BlobsWrite final : public WriteDialect {
 public:
  explicit BlobsWrite(Uploads& uploads) : uploads_(uploads) {}

  absl::StatusOr<Target> Begin(const Dispatcher::Call& call,
                               grpc::ByteBuffer& bytes,
                               Message& first) override {
    v1::WriteRequest request;
    ASSIGN_OR_RETURN(Payload payload,
                     ParseAroundPayload(bytes, kFields, request));
    ASSIGN_OR_RETURN(const Caller caller, call.Admit(request.namespace_name()));
    ASSIGN_OR_RETURN(digest_, FromProto(request.digest()));
    Target target;
    if (!request.source_path().empty()) {
      if (caller.local) {
        target.source = OpenSource(request.source_path(), digest_);
      }
      if (!target.source.valid()) {
        return FailedPrecondition(
            "the server can't copy that file; send its bytes");
      }
    }
    offset_ = request.offset();
    first = Take(std::move(payload));
    // Were the link slow, the client would compress.
    ASSIGN_OR_RETURN(
        target.upload,
        uploads_.Begin(caller.scope, digest_, request.upload_id(),
                       request.offset(), LinkOf(caller, Link::kPresumedFast)));
    return target;
  }

  absl::StatusOr<Message> Continue(grpc::ByteBuffer& bytes) override {
    v1::WriteRequest request;
    ASSIGN_OR_RETURN(Payload payload,
                     ParseAroundPayload(bytes, kFields, request));
    return Take(std::move(payload));
  }

  grpc::ByteBuffer Answer(const Uploads::Progress* progress) const override {
    v1::WriteResponse response;
    response.set_received_bytes(progress != nullptr ? progress->received_bytes
                                                    : digest_.size_bytes());
    response.set_complete(progress == nullptr || progress->complete);
    return ToBuffer(response);
  }

 private:
  static constexpr DataFields kFields{v1::WriteRequest::kDataFieldNumber,
                                      v1::WriteRequest::kZstdDataFieldNumber};

  Message Take(Payload payload) {
    if (!payload.zstd) offset_ += payload.size_bytes();
    return {std::move(payload), offset_ >= digest_.size_bytes()};
  }

  Uploads& uploads_;
  Digest digest_;
  // What zstd held isn't counted: such a stream ends when the client closes it.
  uint64_t offset_ = 0;
};

}  // namespace

grpc::ServerReadReactor<grpc::ByteBuffer>* StartBlobsWrite(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    grpc::ByteBuffer& response) {
  return StartWriteStream(cache, dispatcher, context, kWrite,
                          std::make_unique<BlobsWrite>(cache.uploads),
                          response);
}

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartBlobsRead(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request) {
  return StartReadStream(cache, dispatcher, context, kRead, request);
}

}  // namespace hasrun
