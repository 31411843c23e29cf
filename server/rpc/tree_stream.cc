#include "server/rpc/tree_stream.h"

#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "server/cache/action_rules.h"

namespace hasrun {
namespace {

constexpr Method kGetTree{"GetTree", Role::kReader, Lane::kTransfer};

// Holds one page at a time. A page token is a count of directories walked.
class TreeStream final : public grpc::ServerWriteReactor<grpc::ByteBuffer> {
 public:
  TreeStream(Blobs& blobs, Dispatcher& dispatcher,
             grpc::CallbackServerContext& context,
             const grpc::ByteBuffer& request)
      : blobs_(blobs),
        dispatcher_(dispatcher),
        call_(dispatcher, context, kGetTree, Dispatcher::Call::Kind::kStream) {
    if (const absl::Status status = call_.CheckEntry(); !status.ok()) {
      Finish(call_.End(status));
      return;
    }
    dispatcher_.Run(kGetTree.lane,
                    [this, &request] { SendPage(Begin(request)); });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(call_.End(absl::CancelledError()));
    dispatcher_.Run(kGetTree.lane, [this] { SendPage(call_.CheckToken()); });
  }

  void OnDone() override { delete this; }

 private:
  absl::Status Begin(const grpc::ByteBuffer& bytes) {
    reapi::GetTreeRequest request;
    RETURN_IF_ERROR(Parse(bytes, request));
    ASSIGN_OR_RETURN(const Caller caller, call_.Admit(request.instance_name()));
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    ASSIGN_OR_RETURN(const Digest root, FromProto(request.root_digest()));
    if (!request.page_token().empty() &&
        !absl::SimpleAtoi(request.page_token(), &skipped_)) {
      return InvalidArgument("the page token is not one that GetTree gave");
    }
    if (request.page_size() > 0) page_size_ = request.page_size();
    walk_ = std::make_unique<DirectoryWalk>(blobs_, caller.scope, root);
    return absl::OkStatus();
  }

  absl::Status Fill(reapi::GetTreeResponse& page) {
    size_t page_bytes = 0;
    while (!walk_->done() && page.directories_size() < page_size_) {
      const size_t size_bytes = FieldBytes(walk_->upcoming().size_bytes());
      if (page_bytes > 0 && page_bytes + size_bytes > limits::kChunkBytes)
        break;
      ASSIGN_OR_RETURN(auto directory, walk_->Next());
      if (++walked_ == 1 && !directory) {
        return absl::NotFoundError("the namespace lacks the root directory");
      }
      if (!directory || walked_ <= skipped_) continue;
      *page.add_directories() = *std::move(directory);
      page_bytes += size_bytes;
    }
    if (!walk_->done()) page.set_next_page_token(absl::StrCat(walked_));
    return absl::OkStatus();
  }

  void SendPage(absl::Status status) {
    reapi::GetTreeResponse page;
    if (status.ok()) status = Fill(page);
    if (!status.ok()) return Finish(call_.End(status));
    outgoing_ = ToBuffer(page);
    if (!walk_->done()) return StartWrite(&outgoing_);
    StartWriteAndFinish(&outgoing_, {}, call_.End(status));
  }

  Blobs& blobs_;
  Dispatcher& dispatcher_;
  Dispatcher::Call call_;
  std::unique_ptr<DirectoryWalk> walk_;
  int page_size_ = limits::kBatchItems;
  uint64_t skipped_ = 0;
  uint64_t walked_ = 0;
  grpc::ByteBuffer outgoing_;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartTreeStream(
    Blobs& blobs, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request) {
  return new TreeStream(blobs, dispatcher, context, request);
}

}  // namespace hasrun
