#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "common/compression.h"
#include "server/rpc/streams.h"

namespace hasrun {
namespace {

grpc::ByteBuffer FieldOf(int number, absl::string_view bytes) {
  std::string message;
  AppendFieldHeader(number, bytes.size(), message);
  message.append(bytes.data(), bytes.size());
  return ToBuffer(std::move(message));
}

// A message of one field, which is read straight into it.
class FieldInPlace {
 public:
  FieldInPlace(int number, size_t size_bytes) {
    std::string header;
    AppendFieldHeader(number, size_bytes, header);
    grpc_slice memory = grpc_slice_malloc_large(header.size() + size_bytes);
    slice_ = grpc::Slice(memory, grpc::Slice::STEAL_REF);
    char* start = reinterpret_cast<char*>(GRPC_SLICE_START_PTR(memory));
    bytes_ = {std::copy(header.begin(), header.end(), start), size_bytes};
  }

  absl::Span<char> bytes() const { return bytes_; }
  grpc::ByteBuffer message() const { return {&slice_, 1}; }

 private:
  grpc::Slice slice_;
  absl::Span<char> bytes_;
};

// Makes the messages of a read, one after another.
class Outflow {
 public:
  Outflow(Storage& storage, ReadPlan plan, std::unique_ptr<CopyReader> reader)
      : counters_(storage.counters),
        plan_(std::move(plan)),
        reader_(std::move(reader)),
        pacer_(plan_.fields.zstd != 0 ? storage.options.compression
                                      : Compression::kNever,
               plan_.link) {}

  bool done() const { return plan_.offset == plan_.end; }

  absl::StatusOr<grpc::ByteBuffer> First() {
    if (plan_.path_field != 0 && !reader_->path().empty()) {
      Advance(plan_.end - plan_.offset);
      return FieldOf(plan_.path_field, reader_->path());
    }
    if (!done()) return Next();
    return plan_.fields.plain != 0
               ? FieldOf(plan_.fields.plain, "")
               : FieldOf(plan_.fields.zstd, UncompressedFrame(""));
  }

  absl::StatusOr<grpc::ByteBuffer> Next() {
    const Segment& segment = reader_->SegmentAt(plan_.offset);
    if (plan_.fields.zstd != 0 && segment.kind == Segment::Kind::kFrames &&
        plan_.offset == segment.offset) {
      return NextStored(segment);
    }
    return NextPlain(
        std::min(limits::kChunkBytes,
                 std::min(segment.end(), plan_.end) - plan_.offset));
  }

  void NoteSent(size_t wire_bytes, absl::Duration waited) {
    pacer_.NoteSent(wire_bytes, waited);
  }

 private:
  void Advance(uint64_t plain_bytes) {
    plan_.offset += plain_bytes;
    counters_.bytes_sent += plain_bytes;
  }

  absl::StatusOr<grpc::ByteBuffer> NextStored(const Segment& segment) {
    const FieldInPlace field(
        plan_.fields.zstd,
        std::min(limits::kChunkBytes, segment.stored_bytes - passed_bytes_));
    RETURN_IF_ERROR(reader_->ReadStored(segment.stored_offset + passed_bytes_,
                                        field.bytes()));
    passed_bytes_ += field.bytes().size();
    if (passed_bytes_ == segment.stored_bytes) {
      passed_bytes_ = 0;
      Advance(segment.size_bytes);
      counters_.bytes_saved_sending +=
          segment.size_bytes - segment.stored_bytes;
    }
    return field.message();
  }

  absl::StatusOr<grpc::ByteBuffer> NextPlain(size_t count) {
    const FieldInPlace field(plan_.fields.plain, count);
    RETURN_IF_ERROR(reader_->Read(plan_.offset, field.bytes()));
    Advance(count);
    const absl::string_view plain(field.bytes().data(), count);
    const absl::Time start = absl::Now();
    if (pacer_.ShouldCompress() && compressor_.Compress(plain, frame_)) {
      pacer_.NoteCompressed(count, absl::Now() - start);
      counters_.bytes_saved_sending += count - frame_.size();
      return FieldOf(plan_.fields.zstd, frame_);
    }
    if (plan_.fields.plain != 0) return field.message();
    return FieldOf(plan_.fields.zstd, UncompressedFrame(plain));
  }

  Counters& counters_;
  // Its offset moves on.
  ReadPlan plan_;
  const std::unique_ptr<CopyReader> reader_;
  Pacer pacer_;
  Compressor compressor_;
  std::string frame_;
  // Of the segment at the offset, if it is being sent as it is stored.
  uint64_t passed_bytes_ = 0;
};

// Holds one message at a time, however slow the reader. The socket's buffer
// keeps the link busy while the next is made.
class ReadStream final : public grpc::ServerWriteReactor<grpc::ByteBuffer> {
 public:
  ReadStream(Cache& cache, Dispatcher& dispatcher,
             grpc::CallbackServerContext& context, const ReadDialect& dialect,
             const grpc::ByteBuffer& request)
      : cache_(cache),
        dispatcher_(dispatcher),
        dialect_(dialect),
        call_(dispatcher, context, dialect.method,
              Dispatcher::Call::Kind::kStream) {
    if (const absl::Status status = call_.CheckEntry(); !status.ok()) {
      Finish(call_.End(status));
      return;
    }
    dispatcher_.Run(dialect_.method.lane,
                    [this, &request] { Send(Begin(request)); });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(call_.End(absl::CancelledError()));
    outflow_->NoteSent(outgoing_bytes_, absl::Now() - write_start_);
    dispatcher_.Run(dialect_.method.lane, [this] { Send(Continue()); });
  }

  void OnDone() override { delete this; }

 private:
  // Both return the next message.
  absl::StatusOr<grpc::ByteBuffer> Begin(const grpc::ByteBuffer& request) {
    ASSIGN_OR_RETURN(ReadPlan plan, dialect_.parse(call_, request));
    ASSIGN_OR_RETURN(auto reader,
                     cache_.blobs.Open(plan.caller.scope, plan.digest));
    outflow_.emplace(cache_.storage, std::move(plan), std::move(reader));
    return outflow_->First();
  }

  absl::StatusOr<grpc::ByteBuffer> Continue() {
    RETURN_IF_ERROR(call_.CheckToken());
    return outflow_->Next();
  }

  void Send(absl::StatusOr<grpc::ByteBuffer> message) {
    if (absl::IsDataLoss(message.status())) {
      message = absl::Status(dialect_.damage_code, message.status().message());
    }
    if (!message.ok()) return Finish(call_.End(message.status()));
    outgoing_.Swap(&*message);
    outgoing_bytes_ = outgoing_.Length();
    write_start_ = absl::Now();
    if (!outflow_->done()) return StartWrite(&outgoing_);
    StartWriteAndFinish(&outgoing_, {}, call_.End(absl::OkStatus()));
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
  const ReadDialect dialect_;
  Dispatcher::Call call_;
  std::optional<Outflow> outflow_;
  grpc::ByteBuffer outgoing_;
  size_t outgoing_bytes_ = 0;
  absl::Time write_start_;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartReadStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const ReadDialect& dialect, const grpc::ByteBuffer& request) {
  return new ReadStream(cache, dispatcher, context, dialect, request);
}

}  // namespace hasrun
