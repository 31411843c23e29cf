#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <memory>
#include <utility>

#include "common/files.h"
#include "common/limits.h"
#include "hasrun/v1/blobs.pb.h"
#include "proto/convert.h"
#include "server/rpc/streams.h"

namespace hasrun {
namespace {

constexpr Method kWrite{"Write", Role::kWriter, Lane::kWrite};
// How far receiving may run ahead of hashing and of writing.
constexpr size_t kWindowPieces = 4;

// Invalid unless `path` is a regular file of the blob's size.
Descriptor OpenSource(const std::string& path, const Digest& digest) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) != digest.size_bytes()) {
    return {};
  }
  return Open(path, O_RDONLY | O_NONBLOCK).value_or(Descriptor());
}

// Receives, hashes and writes at the same time. Whichever of the three ends a
// step calls Advance, which starts all that can start.
class WriteStream final : public grpc::ServerReadReactor<grpc::ByteBuffer> {
 public:
  WriteStream(Cache& cache, Dispatcher& dispatcher,
              grpc::CallbackServerContext& context, grpc::ByteBuffer& response)
      : cache_(cache),
        dispatcher_(dispatcher),
        response_(response),
        call_(dispatcher, context, kWrite, Dispatcher::Call::Kind::kStream) {
    if (const absl::Status status = call_.CheckEntry(); status.ok()) {
      StartRead(&incoming_);
    } else {
      Reply(status);
    }
  }

  void OnReadDone(bool ok) override {
    if (upload_ == nullptr) {
      if (!ok) return Reply(InvalidArgument("the stream has no message"));
      return dispatcher_.Run(kWrite.lane, [this] { Begin(); });
    }
    v1::WriteRequest request;
    absl::Status status = call_.CheckToken();
    if (ok && status.ok()) status = Parse(incoming_, request);
    mutex_.Lock();
    receiving_ = false;
    stream_ended_ = !ok;
    failure_.Update(status);
    Enqueue(request);
    AdvanceAndUnlock();
  }

  void OnCancel() override { cancelled_ = true; }
  void OnDone() override { delete this; }

 private:
  using Piece = std::shared_ptr<const std::string>;
  // Takes the pieces one after another. The first is in hand while `busy`.
  struct Stage {
    std::deque<Piece> pieces;
    bool busy = false;
  };

  absl::StatusOr<Upload*> OpenUpload(v1::WriteRequest& request) {
    RETURN_IF_ERROR(Parse(incoming_, request));
    ASSIGN_OR_RETURN(const Caller caller,
                     call_.Admit(request.namespace_name()));
    ASSIGN_OR_RETURN(const Digest digest, FromProto(request.digest()));
    if (!request.source_path().empty()) {
      if (caller.local) source_ = OpenSource(request.source_path(), digest);
      if (!source_.valid())
        return FailedPrecondition(
            "the server can't copy that file; send its bytes");
    }
    return cache_.uploads.Begin(caller.scope, digest, request.upload_id(),
                                request.offset());
  }

  void Begin() {
    v1::WriteRequest request;
    const absl::StatusOr<Upload*> upload = OpenUpload(request);
    if (!upload.ok()) return Reply(upload.status());
    if (*upload == nullptr) {
      return Reply(Uploads::Progress{request.digest().size_bytes(), true});
    }
    upload_ = *upload;
    source_offset_ = request.offset();
    mutex_.Lock();
    expected_bytes_ = request.digest().size_bytes() - request.offset();
    Enqueue(request);
    AdvanceAndUnlock();
  }

  // Takes the place of receiving, and spares the copies through the socket.
  void ReadSource() {
    v1::WriteRequest request;
    std::string& data = *request.mutable_data();
    data.resize(limits::kChunkBytes);
    data.resize(ReadAt(source_.get(), source_offset_, absl::MakeSpan(data))
                    .value_or(0));
    source_offset_ += data.size();
    mutex_.Lock();
    receiving_ = false;
    stream_ended_ = data.empty() || cancelled_;
    Enqueue(request);
    AdvanceAndUnlock();
  }

  void Enqueue(v1::WriteRequest& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (request.data().empty()) return;
    expected_bytes_ -=
        std::min<uint64_t>(expected_bytes_, request.data().size());
    const auto piece =
        std::make_shared<std::string>(std::move(*request.mutable_data()));
    hashing_.pieces.push_back(piece);
    storing_.pieces.push_back(piece);
  }

  // The reactor may be gone as soon as the last of its steps has been started,
  // and can't be while one is still to start.
  void AdvanceAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_) {
    const bool wants_more =
        failure_.ok() && !stream_ended_ && expected_bytes_ > 0;
    const bool receive = wants_more && !receiving_ &&
                         hashing_.pieces.size() < kWindowPieces &&
                         storing_.pieces.size() < kWindowPieces;
    receiving_ |= receive;
    const Piece to_hash = Take(hashing_);
    const Piece to_store = Take(storing_);
    // After a failure, a read in flight ends with the client's next message.
    const bool end =
        !wants_more && !receiving_ && !hashing_.busy && !storing_.busy;
    const absl::Status failure = failure_;
    const bool from_file = source_.valid();
    Dispatcher& dispatcher = dispatcher_;
    mutex_.Unlock();

    if (receive && from_file) {
      dispatcher.Run(Lane::kTransfer, [this] { ReadSource(); });
    } else if (receive) {
      StartRead(&incoming_);
    }
    if (to_hash) {
      dispatcher.Run(Lane::kTransfer, [this, to_hash] {
        upload_->Hash(*to_hash);
        Done(hashing_, absl::OkStatus());
      });
    }
    if (to_store) {
      dispatcher.Run(Lane::kTransfer, [this, to_store] {
        Done(storing_, upload_->Store(*to_store));
      });
    }
    if (end) {
      dispatcher.Run(kWrite.lane, [this, failure] {
        Reply(cache_.uploads.End(*upload_, failure));
      });
    }
  }

  Piece Take(Stage& stage) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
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

  void Reply(const absl::StatusOr<Uploads::Progress>& progress) {
    if (progress.ok()) {
      v1::WriteResponse response;
      response.set_received_bytes(progress->received_bytes);
      response.set_complete(progress->complete);
      response_ = ToBuffer(response);
    }
    Finish(call_.End(progress.status()));
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
  grpc::ByteBuffer& response_;
  Dispatcher::Call call_;
  grpc::ByteBuffer incoming_;
  Upload* upload_ = nullptr;
  Descriptor source_;
  uint64_t source_offset_ = 0;
  std::atomic<bool> cancelled_ = false;

  absl::Mutex mutex_;
  // Both guarded by mutex_.
  Stage hashing_;
  Stage storing_;
  uint64_t expected_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool receiving_ ABSL_GUARDED_BY(mutex_) = false;
  bool stream_ended_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

grpc::ServerReadReactor<grpc::ByteBuffer>* StartWriteStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    grpc::ByteBuffer& response) {
  return new WriteStream(cache, dispatcher, context, response);
}

}  // namespace hasrun
