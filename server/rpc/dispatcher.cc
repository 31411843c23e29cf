#include "server/rpc/dispatcher.h"

#include <algorithm>
#include <utility>

#include "proto/grpc_status.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

size_t ThreadsPerLane() {
  return std::clamp<size_t>(size_t{2} * std::thread::hardware_concurrency(), 4,
                            64);
}

class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  UnaryReactor(Dispatcher& dispatcher, const Method& method)
      : call_(dispatcher, method, Dispatcher::Call::Kind::kUnary) {}

  Dispatcher::Call& call() { return call_; }
  void End(const absl::Status& status) { Finish(call_.End(status)); }
  void OnDone() override { delete this; }

 private:
  Dispatcher::Call call_;
};

}  // namespace

Dispatcher::Call::Call(Dispatcher& dispatcher, const Method& method, Kind kind)
    : dispatcher_(dispatcher), method_(method), kind_(kind) {
  const RpcOptions& options = dispatcher_.options_;
  const absl::MutexLock lock(&dispatcher_.mutex_);
  admitted_ = kind_ == Kind::kStream
                  ? ++dispatcher_.streams_ <= options.max_streams
                  : ++dispatcher_.calls_ <= options.max_calls;
}

Dispatcher::Call::~Call() {
  const absl::Time now = absl::Now();
  if (const CallObserver& observer = dispatcher_.options_.observer) {
    observer(method_.name, code_, now - start_);
  }
  const absl::MutexLock lock(&dispatcher_.mutex_);
  --(kind_ == Kind::kStream ? dispatcher_.streams_ : dispatcher_.calls_);
  dispatcher_.message_bytes_ -= charged_bytes_;
  dispatcher_.last_end_ = now;
}

absl::Status Dispatcher::Call::CheckLoad() const {
  const absl::MutexLock lock(&dispatcher_.mutex_);
  if (admitted_ && dispatcher_.message_bytes_ <=
                       dispatcher_.options_.max_message_memory_bytes) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("the server is overloaded; try again shortly");
}

void Dispatcher::Call::Charge(size_t size_bytes) {
  charged_bytes_ += size_bytes;
  const absl::MutexLock lock(&dispatcher_.mutex_);
  dispatcher_.message_bytes_ += size_bytes;
}

grpc::Status Dispatcher::Call::End(const absl::Status& status) {
  code_ = status.code();
  if (absl::IsInternal(status) || absl::IsUnknown(status)) {
    Log(Severity::kError, Annotate(status, method_.name).message());
  }
  return ToGrpc(status);
}

Dispatcher::Dispatcher(const RpcOptions& options, const Gatekeeper& gatekeeper)
    : options_(options),
      gatekeeper_(gatekeeper),
      pools_{ThreadPool(ThreadsPerLane()), ThreadPool(16 + ThreadsPerLane()),
             ThreadPool(ThreadsPerLane()), ThreadPool(4)} {}

void Dispatcher::Run(Lane lane, std::function<void()> task) {
  pools_[static_cast<size_t>(lane)].Run(std::move(task));
}

absl::Duration Dispatcher::IdleTime() const {
  const absl::MutexLock lock(&mutex_);
  return calls_ + streams_ > 0 ? absl::ZeroDuration() : absl::Now() - last_end_;
}

grpc::ServerUnaryReactor* Dispatcher::Start(
    const Method& method, const UnaryCall& call,
    std::function<absl::Status()> work) {
  auto* reactor = new UnaryReactor(*this, method);
  if (const absl::Status status = reactor->call().CheckLoad(); !status.ok()) {
    reactor->End(status);
    return reactor;
  }
  reactor->call().Charge(call.request->Length());
  Run(method.lane, [reactor, call, work = std::move(work)] {
    // Responses that slow readers haven't taken may have piled up since.
    absl::Status status = call.context->IsCancelled()
                              ? absl::CancelledError()
                              : reactor->call().CheckLoad();
    if (status.ok()) status = work();
    if (status.ok()) reactor->call().Charge(call.response->Length());
    reactor->End(status);
  });
  return reactor;
}

}  // namespace hasrun
