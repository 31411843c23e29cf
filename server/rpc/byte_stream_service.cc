// google.bytestream.ByteStream, as the Remote Execution API uses it.
#include <algorithm>
#include <utility>

#include "common/files.h"
#include "common/text.h"
#include "google/bytestream/bytestream.grpc.pb.h"
#include "server/rpc/resource_name.h"
#include "server/rpc/services.h"
#include "server/rpc/streams.h"

namespace hasrun {
namespace {

namespace api = google::bytestream;

using ByteStreamMethods =
    Wrapped<api::ByteStream::Service,
            api::ByteStream::WithRawCallbackMethod_Read,
            api::ByteStream::WithRawCallbackMethod_Write,
            api::ByteStream::WithRawCallbackMethod_QueryWriteStatus>::Type;

std::string UploadId(const ResourceName& name) {
  return std::string(
      Hash::Of(name.upload).bytes().substr(0, Uploads::kIdBytes));
}

absl::StatusOr<ReadPlan> ParseRead(const Dispatcher::Call& call,
                                   const grpc::ByteBuffer& bytes) {
  api::ReadRequest request;
  RETURN_IF_ERROR(Parse(bytes, request));
  ASSIGN_OR_RETURN(const ResourceName name,
                   ParseDownloadName(request.resource_name()));
  ReadPlan plan{.digest = name.digest, .end = name.digest.size_bytes()};
  ASSIGN_OR_RETURN(plan.caller, call.Admit(name.instance));
  const int64_t offset = request.read_offset();
  const int64_t limit = request.read_limit();
  if (offset < 0 || std::cmp_greater(offset, plan.end)) {
    return absl::OutOfRangeError(absl::StrCat(
        "the offset ", offset, " is outside ", name.digest.ToString()));
  }
  if (limit < 0) return InvalidArgument("the read limit is negative");
  if (limit > 0 && name.zstd) {
    return InvalidArgument("a compressed read can't have a limit");
  }
  plan.offset = offset;
  if (limit > 0) plan.end = std::min(plan.end, plan.offset + limit);
  (name.zstd ? plan.fields.zstd : plan.fields.plain) =
      api::ReadResponse::kDataFieldNumber;
  plan.link = LinkOf(plan.caller, Link::kPresumedSlow);
  return plan;
}

// To these clients a blob that is lost is one that isn't there.
constexpr ReadDialect kRead{{"ByteStreamRead", Role::kReader, Lane::kTransfer},
                            ParseRead,
                            absl::StatusCode::kNotFound};
constexpr Method kWrite{"ByteStreamWrite", Role::kWriter, Lane::kWrite};

class ByteStreamWrite final : public WriteDialect {
 public:
  explicit ByteStreamWrite(Uploads& uploads) : uploads_(uploads) {}

  absl::StatusOr<Target> Begin(const Dispatcher::Call& call,
                               grpc::ByteBuffer& bytes,
                               Message& first) override {
    api::WriteRequest request;
    ASSIGN_OR_RETURN(Payload payload,
                     ParseAroundPayload(bytes, kFields, request));
    resource_name_ = request.resource_name();
    ASSIGN_OR_RETURN(name_, ParseUploadName(resource_name_));
    ASSIGN_OR_RETURN(const Caller caller, call.Admit(name_.instance));
    const int64_t offset = request.write_offset();
    if (offset < 0 || std::cmp_greater(offset, limits::kBlobBytes)) {
      return InvalidArgument("no blob has the offset ", offset);
    }
    next_offset_ = offset;
    first = Take(request, std::move(payload));
    const auto begin = [&](absl::string_view id) {
      return uploads_.Begin(caller.scope, name_.digest, id, offset,
                            LinkOf(caller, Link::kPresumedSlow));
    };
    absl::StatusOr<Upload*> upload = begin(UploadId(name_));
    // A client may start afresh, or twice at once, under a name that it has
    // used.
    if (offset == 0 && absl::IsAborted(upload.status())) {
      upload = begin(RandomBytes(Uploads::kIdBytes));
    }
    RETURN_IF_ERROR(upload.status());
    return Target{*upload};
  }

  absl::StatusOr<Message> Continue(grpc::ByteBuffer& bytes) override {
    api::WriteRequest request;
    ASSIGN_OR_RETURN(Payload payload,
                     ParseAroundPayload(bytes, kFields, request));
    if (!request.resource_name().empty() &&
        request.resource_name() != resource_name_) {
      return InvalidArgument("the resource name changed within a stream, to ",
                             Quote(request.resource_name()));
    }
    if (request.write_offset() != next_offset_) {
      return InvalidArgument("a message has the offset ",
                             request.write_offset(), " where ", next_offset_,
                             " is due; nothing was kept");
    }
    return Take(request, std::move(payload));
  }

  grpc::ByteBuffer Answer(const Uploads::Progress* progress) const override {
    api::WriteResponse response;
    if (progress == nullptr) {
      response.set_committed_size(
          name_.zstd ? -1 : static_cast<int64_t>(name_.digest.size_bytes()));
    } else {
      response.set_committed_size(
          progress->complete ? next_offset_
                             : static_cast<int64_t>(progress->received_bytes));
    }
    return ToBuffer(response);
  }

 private:
  static constexpr DataFields kFields{api::WriteRequest::kDataFieldNumber};

  Message Take(const api::WriteRequest& request, Payload payload) {
    next_offset_ += static_cast<int64_t>(payload.size_bytes());
    payload.zstd = name_.zstd;
    return {std::move(payload), request.finish_write()};
  }

  Uploads& uploads_;
  std::string resource_name_;
  ResourceName name_;
  int64_t next_offset_ = 0;
};

class ByteStreamService final : public ByteStreamMethods {
 public:
  ByteStreamService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  grpc::ServerWriteReactor<grpc::ByteBuffer>* Read(
      grpc::CallbackServerContext* context,
      const grpc::ByteBuffer* request) override {
    return StartReadStream(cache_, dispatcher_, *context, kRead, *request);
  }

  grpc::ServerReadReactor<grpc::ByteBuffer>* Write(
      grpc::CallbackServerContext* context,
      grpc::ByteBuffer* response) override {
    return StartWriteStream(cache_, dispatcher_, *context, kWrite,
                            std::make_unique<ByteStreamWrite>(cache_.uploads),
                            *response);
  }

  // The namespace is within the resource name, where Serve doesn't look.
  grpc::ServerUnaryReactor* QueryWriteStatus(
      grpc::CallbackServerContext* context, const grpc::ByteBuffer* request,
      grpc::ByteBuffer* response) override {
    return dispatcher_.Start(
        {"QueryWriteStatus", Role::kWriter, Lane::kWrite},
        {context, request, response},
        [this, request, response](const Dispatcher::Call& call) {
          return Query(call, *request, *response);
        });
  }

  absl::Status Query(const Dispatcher::Call& call,
                     const grpc::ByteBuffer& bytes, grpc::ByteBuffer& answer) {
    api::QueryWriteStatusRequest request;
    RETURN_IF_ERROR(Parse(bytes, request));
    ASSIGN_OR_RETURN(const ResourceName name,
                     ParseUploadName(request.resource_name()));
    ASSIGN_OR_RETURN(const Caller caller, call.Admit(name.instance));
    ASSIGN_OR_RETURN(
        const Uploads::Progress progress,
        cache_.uploads.Query(caller.scope, name.digest, UploadId(name)));
    api::QueryWriteStatusResponse response;
    response.set_committed_size(static_cast<int64_t>(progress.received_bytes));
    response.set_complete(progress.complete);
    answer = ToBuffer(response);
    return absl::OkStatus();
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewByteStreamService(Cache& cache,
                                                    Dispatcher& dispatcher) {
  return std::make_unique<ByteStreamService>(cache, dispatcher);
}

}  // namespace hasrun
