#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "common/files.h"
#include "common/limits.h"
#include "server/rpc/streams.h"

namespace hasrun {
namespace {

// How far receiving may run ahead of hashing and of writing.
constexpr size_t kWindowPieces = 4;

// Receives, hashes and writes at the same time. Whichever of the three ends a
// step calls Advance, which starts all that can start.
class WriteStream final : public grpc::ServerReadReactor<grpc::ByteBuffer> {
 public:
  WriteStream(Cache& cache, Dispatcher& dispatcher,
              grpc::CallbackServerContext& context, const Method& method,
              std::unique_ptr<WriteDialect> dialect, grpc::ByteBuffer& response)
      : cache_(cache),
        dispatcher_(dispatcher),
        dialect_(std::move(dialect)),
        response_(response),
        call_(dispatcher, context, method, Dispatcher::Call::Kind::kStream) {
    if (const absl::Status status = call_.CheckEntry(); status.ok()) {
      StartRead(&incoming_);
    } else {
      Fail(status);
    }
  }

  void OnReadDone(bool ok) override {
    if (upload_ == nullptr) {
      if (!ok) return Fail(InvalidArgument("the stream has no message"));
      return dispatcher_.Run(Lane::kWrite, [this] { Begin(); });
    }
    const absl::Status status = Accept(ok);
    Received(status.ok() ? NextPiece() : status);
  }

  void OnCancel() override { cancelled_ = true; }
  void OnDone() override { delete this; }

 private:
  using SharedPiece = std::shared_ptr<const BlobPiece>;
  // Takes the pieces one after another. The first is in hand while `busy`.
  struct Stage {
    std::deque<SharedPiece> pieces;
    bool busy = false;
  };
  // What receiving does next.
  enum class Step { kReadMessage, kMakePiece, kNone };

  void Begin() {
    WriteDialect::Message first;
    absl::StatusOr<WriteDialect::Target> target =
        dialect_->Begin(call_, incoming_, first);
    if (!target.ok()) return Fail(target.status());
    if (target->upload == nullptr) return Reply(nullptr);
    upload_ = target->upload;
    source_ = std::move(target->source);
    source_offset_ = upload_->stored_bytes();
    intake_.emplace(upload_->size_bytes() - upload_->stored_bytes());
    Push(std::move(first));
    Received(NextPiece());
  }

  absl::Status Accept(bool has_message) {
    RETURN_IF_ERROR(call_.CheckToken());
    if (has_message) {
      ASSIGN_OR_RETURN(auto message, dialect_->Continue(incoming_));
      Push(std::move(message));
    } else {
      closed_ = true;
      intake_->Close();
    }
    return absl::OkStatus();
  }

  void Push(WriteDialect::Message message) {
    if (source_.valid()) return;
    intake_->Push(std::move(message.payload));
    closed_ = said_complete_ = message.last;
    if (closed_) intake_->Close();
  }

  // Null if more has to arrive first.
  absl::StatusOr<std::unique_ptr<BlobPiece>> NextPiece() {
    if (source_.valid()) return ReadSource();
    ASSIGN_OR_RETURN(auto piece, intake_->Next());
    if (said_complete_ && intake_->hungry()) {
      RETURN_IF_ERROR(intake_->CheckComplete());
    }
    return piece;
  }

  // Spares the copies through the socket.
  std::unique_ptr<BlobPiece> ReadSource() {
    auto piece = std::make_unique<BlobPiece>(
        std::min(limits::kChunkBytes, upload_->size_bytes() - source_offset_));
    const size_t count =
        ReadAt(source_.get(), source_offset_, piece->room()).value_or(0);
    piece->Grow(count);
    source_offset_ += count;
    closed_ =
        count == 0 || source_offset_ == upload_->size_bytes() || cancelled_;
    return piece;
  }

  void Received(absl::StatusOr<std::unique_ptr<BlobPiece>> piece) {
    const Step next = !intake_->hungry() ? Step::kMakePiece
                      : closed_          ? Step::kNone
                      : source_.valid()  ? Step::kMakePiece
                                         : Step::kReadMessage;
    mutex_.Lock();
    receiving_ = false;
    next_step_ = next;
    failure_.Update(piece.status());
    if (piece.ok() && *piece != nullptr) {
      hashing_.pieces.emplace_back(*std::move(piece));
      storing_.pieces.push_back(hashing_.pieces.back());
    }
    AdvanceAndUnlock();
  }

  // The reactor may be gone as soon as the last of its steps has been started,
  // and can't be while one is still to start.
  void AdvanceAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_) {
    const bool wants_more = failure_.ok() && next_step_ != Step::kNone;
    const bool receive = wants_more && !receiving_ &&
                         hashing_.pieces.size() < kWindowPieces &&
                         storing_.pieces.size() < kWindowPieces;
    receiving_ |= receive;
    const Step step = receive ? next_step_ : Step::kNone;
    const SharedPiece to_hash = Take(hashing_);
    const SharedPiece to_store = Take(storing_);
    // After a failure, a read in flight ends with the client's next message.
    const bool end =
        !wants_more && !receiving_ && !hashing_.busy && !storing_.busy;
    const absl::Status failure = failure_;
    Dispatcher& dispatcher = dispatcher_;
    mutex_.Unlock();

    // First, so that the disk works while the processor does.
    if (to_store) {
      dispatcher.Run(Lane::kTransfer, [this, to_store] {
        Done(storing_, upload_->Store(to_store->plain(), to_store->frames));
      });
    }
    if (to_hash) {
      dispatcher.Run(Lane::kTransfer, [this, to_hash] {
        upload_->Hash(to_hash->plain());
        Done(hashing_, absl::OkStatus());
      });
    }
    if (step == Step::kMakePiece) {
      dispatcher.Run(Lane::kTransfer, [this] { Received(NextPiece()); });
    } else if (step == Step::kReadMessage) {
      StartRead(&incoming_);
    }
    if (end) dispatcher.Run(Lane::kWrite, [this, failure] { End(failure); });
  }

  SharedPiece Take(Stage& stage) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (stage.busy || stage.pieces.empty() || !failure_.ok()) return nullptr;
    stage.busy = true;
    return stage.pieces.front();
  }

  void Done(Stage& stage, const absl::Status& status) {
    mutex_.Lock();
    stage.busy = false;
    stage.pieces.pop_front();
    failure_.Update(status);
    AdvanceAndUnlock();
  }

  void End(const absl::Status& failure) {
    const absl::StatusOr<Uploads::Progress> progress =
        cache_.uploads.End(*upload_, failure);
    if (!progress.ok()) return Fail(progress.status());
    Reply(&*progress);
  }

  void Reply(const Uploads::Progress* progress) {
    response_ = dialect_->Answer(progress);
    Finish(call_.End(absl::OkStatus()));
  }

  void Fail(const absl::Status& status) { Finish(call_.End(status)); }

  Cache& cache_;
  Dispatcher& dispatcher_;
  const std::unique_ptr<WriteDialect> dialect_;
  grpc::ByteBuffer& response_;
  Dispatcher::Call call_;
  Upload* upload_ = nullptr;
  std::atomic<bool> cancelled_ = false;

  // Only for whichever thread is receiving.
  grpc::ByteBuffer incoming_;
  std::optional<Intake> intake_;
  Descriptor source_;
  uint64_t source_offset_ = 0;
  // Nothing more will arrive, and the client holds that to be all.
  bool closed_ = false;
  bool said_complete_ = false;

  absl::Mutex mutex_;
  // Both guarded by mutex_.
  Stage hashing_;
  Stage storing_;
  Step next_step_ ABSL_GUARDED_BY(mutex_) = Step::kNone;
  bool receiving_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

grpc::ServerReadReactor<grpc::ByteBuffer>* StartWriteStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const Method& method, std::unique_ptr<WriteDialect> dialect,
    grpc::ByteBuffer& response) {
  return new WriteStream(cache, dispatcher, context, method, std::move(dialect),
                         response);
}

}  // namespace hasrun
