#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "common/bulk_io.h"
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

// Takes the bytes without copying them.
grpc::ByteBuffer FieldOf(int number, AlignedBuffer bytes) {
  std::string header;
  AppendFieldHeader(number, bytes.span().size(), header);
  auto* owned = new AlignedBuffer(std::move(bytes));
  const std::array slices = {
      grpc::Slice(header),
      grpc::Slice(
          owned->span().data(), owned->span().size(),
          [](void* buffer) { delete static_cast<AlignedBuffer*>(buffer); },
          owned)};
  return {slices.data(), slices.size()};
}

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
    if (last_bytes_ > 0)
      pacer_.NoteSent(last_bytes_, absl::Now() - idle_since_);
    const Segment& segment = reader_->SegmentAt(plan_.offset);
    const bool as_stored = plan_.fields.zstd != 0 &&
                           segment.kind == Segment::Kind::kFrames &&
                           plan_.offset == segment.offset;
    ASSIGN_OR_RETURN(grpc::ByteBuffer message,
                     as_stored ? NextStored(segment) : NextPlain(segment));
    last_bytes_ = message.Length();
    idle_since_ = absl::Now();
    return message;
  }

 private:
  void Advance(uint64_t plain_bytes) {
    plan_.offset += plain_bytes;
    counters_.bytes_sent += plain_bytes;
  }

  absl::StatusOr<grpc::ByteBuffer> NextStored(const Segment& segment) {
    AlignedBuffer bytes(
        std::min(limits::kChunkBytes, segment.stored_bytes - passed_bytes_));
    RETURN_IF_ERROR(reader_->ReadStored(segment.stored_offset + passed_bytes_,
                                        bytes.span()));
    passed_bytes_ += bytes.span().size();
    if (passed_bytes_ == segment.stored_bytes) {
      passed_bytes_ = 0;
      Advance(segment.size_bytes);
      counters_.bytes_saved_sending +=
          segment.size_bytes - segment.stored_bytes;
    }
    return FieldOf(plan_.fields.zstd, std::move(bytes));
  }

  absl::StatusOr<grpc::ByteBuffer> NextPlain(const Segment& segment) {
    const size_t count = std::min(
        limits::kChunkBytes, std::min(segment.end(), plan_.end) - plan_.offset);
    AlignedBuffer bytes(count);
    RETURN_IF_ERROR(reader_->Read(plan_.offset, bytes.span()));
    Advance(count);
    const absl::string_view plain(bytes.span().data(), count);
    const absl::Time start = absl::Now();
    if (pacer_.ShouldCompress() && compressor_.Compress(plain, frame_)) {
      pacer_.NoteCompressed(count, absl::Now() - start);
      counters_.bytes_saved_sending += count - frame_.size();
      return FieldOf(plan_.fields.zstd, frame_);
    }
    return plan_.fields.plain != 0
               ? FieldOf(plan_.fields.plain, std::move(bytes))
               : FieldOf(plan_.fields.zstd, UncompressedFrame(plain));
  }

  Counters& counters_;
  // Its offset moves on.
  ReadPlan plan_;
  const std::unique_ptr<CopyReader> reader_;
  Pacer pacer_;
  size_t last_bytes_ = 0;
  absl::Time idle_since_;
  Compressor compressor_;
  std::string frame_;
  // Of the segment at the offset, if it is being sent as it is stored.
  uint64_t passed_bytes_ = 0;
};

// Makes the next message while one is sent, and holds no more than those two,
// however slow the reader.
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
                    [this, &request] { Made(Begin(request)); });
  }

  void OnWriteDone(bool ok) override {
    mutex_.Lock();
    writing_ = false;
    broken_ = !ok;
    AdvanceAndUnlock();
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

  void Made(absl::StatusOr<grpc::ByteBuffer> message) {
    if (absl::IsDataLoss(message.status())) {
      message = absl::Status(dialect_.damage_code, message.status().message());
    }
    mutex_.Lock();
    next_ = std::move(message);
    AdvanceAndUnlock();
  }

  // Whichever of making and writing ends last goes on.
  void AdvanceAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_) {
    if (writing_ || !next_) return mutex_.Unlock();
    absl::StatusOr<grpc::ByteBuffer> message =
        *std::exchange(next_, std::nullopt);
    if (broken_) message = absl::CancelledError();
    writing_ = true;
    mutex_.Unlock();

    if (!message.ok()) return Finish(call_.End(message.status()));
    outgoing_.Swap(&*message);
    if (outflow_->done()) {
      return StartWriteAndFinish(&outgoing_, {}, call_.End(absl::OkStatus()));
    }
    dispatcher_.Run(dialect_.method.lane, [this] { Made(Continue()); });
    StartWrite(&outgoing_);
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
  const ReadDialect dialect_;
  Dispatcher::Call call_;
  std::optional<Outflow> outflow_;
  grpc::ByteBuffer outgoing_;

  absl::Mutex mutex_;
  std::optional<absl::StatusOr<grpc::ByteBuffer>> next_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartReadStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const ReadDialect& dialect, const grpc::ByteBuffer& request) {
  return new ReadStream(cache, dispatcher, context, dialect, request);
}

}  // namespace hasrun
