#include <algorithm>
#include <memory>
#include <utility>

#include "hasrun/v1/blobs.pb.h"
#include "proto/convert.h"
#include "server/rpc/streams.h"

namespace hasrun {
namespace {

constexpr Method kRead{"Read", Role::kReader, Lane::kTransfer};

// Holds one piece at a time, however slow the reader.
class ReadStream final : public grpc::ServerWriteReactor<grpc::ByteBuffer> {
 public:
  ReadStream(Cache& cache, Dispatcher& dispatcher,
             grpc::CallbackServerContext& context,
             const grpc::ByteBuffer& request)
      : cache_(cache),
        dispatcher_(dispatcher),
        call_(dispatcher, context, kRead, Dispatcher::Call::Kind::kStream) {
    if (const absl::Status status = call_.CheckEntry(); !status.ok()) {
      Finish(call_.End(status));
      return;
    }
    dispatcher_.Run(kRead.lane, [this, &request] { Send(Begin(request)); });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(call_.End(absl::CancelledError()));
    dispatcher_.Run(kRead.lane, [this] { Send(NextPiece()); });
  }

  void OnDone() override { delete this; }

 private:
  // Both return the next message.
  absl::StatusOr<grpc::ByteBuffer> Begin(const grpc::ByteBuffer& bytes) {
    v1::ReadRequest request;
    RETURN_IF_ERROR(Parse(bytes, request));
    ASSIGN_OR_RETURN(const Caller caller,
                     call_.Admit(request.namespace_name()));
    ASSIGN_OR_RETURN(const Digest digest, FromProto(request.digest()));
    offset_ = request.offset();
    size_bytes_ = digest.size_bytes();
    if (offset_ > size_bytes_) {
      return InvalidArgument("the offset ", offset_, " is past the end of ",
                             digest.ToString());
    }
    ASSIGN_OR_RETURN(reader_, cache_.blobs.Open(caller.scope, digest));
    if (!request.accept_path() || !caller.local || reader_->path().empty()) {
      return NextPiece();
    }
    v1::ReadResponse response;
    response.set_path(reader_->path());
    cache_.storage.counters.bytes_sent += size_bytes_;
    offset_ = size_bytes_;
    return ToBuffer(response);
  }

  absl::StatusOr<grpc::ByteBuffer> NextPiece() {
    RETURN_IF_ERROR(call_.CheckToken());
    const size_t count =
        std::min<uint64_t>(limits::kChunkBytes, size_bytes_ - offset_);
    // The file is read straight into the message.
    std::string header;
    AppendFieldHeader(v1::ReadResponse::kDataFieldNumber, count, header);
    grpc_slice memory = grpc_slice_malloc_large(header.size() + count);
    const grpc::Slice message(memory, grpc::Slice::STEAL_REF);
    char* start = reinterpret_cast<char*>(GRPC_SLICE_START_PTR(memory));
    RETURN_IF_ERROR(reader_->Read(
        offset_, {std::copy(header.begin(), header.end(), start), count}));
    offset_ += count;
    cache_.storage.counters.bytes_sent += count;
    return grpc::ByteBuffer(&message, 1);
  }

  void Send(absl::StatusOr<grpc::ByteBuffer> message) {
    if (!message.ok()) return Finish(call_.End(message.status()));
    outgoing_.Swap(&*message);
    if (offset_ < size_bytes_) return StartWrite(&outgoing_);
    StartWriteAndFinish(&outgoing_, {}, call_.End(absl::OkStatus()));
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
  Dispatcher::Call call_;
  std::unique_ptr<BlobReader> reader_;
  uint64_t offset_ = 0;
  uint64_t size_bytes_ = 0;
  grpc::ByteBuffer outgoing_;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartReadStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request) {
  return new ReadStream(cache, dispatcher, context, request);
}

}  // namespace hasrun
