#include "server/rpc/dispatcher.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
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
  UnaryReactor(Dispatcher& dispatcher, grpc::CallbackServerContext& context,
               const Method& method)
      : call_(dispatcher, context, method, Dispatcher::Call::Kind::kUnary) {}

  Dispatcher::Call& call() { return call_; }
  void End(const absl::Status& status) { Finish(call_.End(status)); }
  void OnDone() override { delete this; }

 private:
  Dispatcher::Call call_;
};

}  // namespace

Dispatcher::Call::Call(Dispatcher& dispatcher,
                       grpc::CallbackServerContext& context,
                       const Method& method, Kind kind)
    : dispatcher_(dispatcher),
      context_(context),
      method_(method),
      caller_(dispatcher.gatekeeper_.Identify(context, method.role)),
      kind_(kind) {
  if (kind_ == Kind::kStream || IsLastingWithToken()) Enlist();
  const RpcOptions& options = dispatcher_.options_;
  const absl::MutexLock lock(&dispatcher_.mutex_);
  admitted_ =
      kind_ == Kind::kStream  ? ++dispatcher_.streams_ <= options.max_streams
      : kind_ == Kind::kLease ? ++dispatcher_.leases_ <= options.max_leases
                              : ++dispatcher_.calls_ <= options.max_calls;
}

Dispatcher::Call::~Call() {
  if (enlisted_) {
    const absl::MutexLock lock(&dispatcher_.lasting_calls_mutex_);
    dispatcher_.lasting_calls_.erase(this);
  }
  const absl::Time now = absl::Now();
  if (const CallObserver& observer = dispatcher_.options_.observer;
      observer && kind_ != Kind::kLease) {
    observer(method_.name, code_, now - start_);
  }
  const absl::MutexLock lock(&dispatcher_.mutex_);
  --(kind_ == Kind::kStream  ? dispatcher_.streams_
     : kind_ == Kind::kLease ? dispatcher_.leases_
                             : dispatcher_.calls_);
  dispatcher_.message_bytes_ -= charged_bytes_;
  dispatcher_.last_end_ = now;
}

bool Dispatcher::Call::IsLastingWithToken() const {
  return (kind_ != Kind::kUnary || method_.lane == Lane::kLong) &&
         caller_.ok() && caller_->token;
}

void Dispatcher::Call::Enlist() {
  enlisted_ = true;
  const absl::MutexLock lock(&dispatcher_.lasting_calls_mutex_);
  dispatcher_.lasting_calls_.insert(this);
}

void Dispatcher::Call::AwaitReader() {
  quiet_since_nanos_ = absl::GetCurrentTimeNanos();
  Enlist();
}

absl::Status Dispatcher::Call::CheckEntry() const {
  RETURN_IF_ERROR(CheckToken());
  const absl::MutexLock lock(&dispatcher_.mutex_);
  if (admitted_ && dispatcher_.message_bytes_ <=
                       dispatcher_.options_.max_message_memory_bytes) {
    return absl::OkStatus();
  }
  dispatcher_.CancelStalledCalls();
  return absl::UnavailableError("the server is overloaded; try again shortly");
}

absl::Status Dispatcher::Call::CheckToken() const {
  if (kind_ == Kind::kStream) quiet_since_nanos_ = absl::GetCurrentTimeNanos();
  return caller_.ok() ? dispatcher_.gatekeeper_.Recheck(*caller_)
                      : caller_.status();
}

absl::StatusOr<Caller> Dispatcher::Call::Admit(
    absl::string_view namespace_name) const {
  RETURN_IF_ERROR(caller_.status());
  return dispatcher_.gatekeeper_.Admit(*caller_, namespace_name);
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

Dispatcher::Dispatcher(const RpcOptions& options, const Gatekeeper& gatekeeper,
                       const AuditLog& audit_log)
    : options_(options),
      gatekeeper_(gatekeeper),
      audit_log_(audit_log),
      pools_{ThreadPool(options.waiting_readers + ThreadsPerLane()),
             ThreadPool(16 + ThreadsPerLane()),
             ThreadPool(32 + ThreadsPerLane()), ThreadPool(4)} {}

void Dispatcher::Run(Lane lane, std::function<void()> task) {
  if (lane == Lane::kLookup) lane = Lane::kRead;
  pools_[static_cast<size_t>(lane)].Run(std::move(task));
}

void Dispatcher::CancelRevokedCalls() {
  const absl::MutexLock lock(&lasting_calls_mutex_);
  for (Call* call : lasting_calls_) {
    if (call->IsLastingWithToken() && call->caller_->token->revoked())
      call->context_.TryCancel();
  }
}

void Dispatcher::CancelStalledCalls() {
  constexpr int64_t kSecondNanos = 1'000'000'000;
  // Well within the time for which a client that was refused tries again.
  constexpr int64_t kStallNanos = 5 * kSecondNanos;
  const int64_t now = absl::GetCurrentTimeNanos();
  if (now < next_cancelling_nanos_) return;
  next_cancelling_nanos_ = now + kSecondNanos / 4;
  Run(Lane::kRead, [this, now] {
    const absl::MutexLock lock(&lasting_calls_mutex_);
    for (Call* call : lasting_calls_) {
      if (call->quiet_since_nanos_ < now - kStallNanos)
        call->context_.TryCancel();
    }
  });
}

absl::Duration Dispatcher::IdleTime() const {
  const absl::MutexLock lock(&mutex_);
  return calls_ + streams_ > 0 ? absl::ZeroDuration() : absl::Now() - last_end_;
}

grpc::ServerUnaryReactor* Dispatcher::Start(
    const Method& method, const UnaryCall& call,
    std::function<absl::Status(const Call&)> work) {
  auto* reactor = new UnaryReactor(*this, *call.context, method);
  if (const absl::Status status = reactor->call().CheckEntry(); !status.ok()) {
    reactor->End(status);
    return reactor;
  }
  reactor->call().Charge(call.request->Length());
  auto answer = [reactor, call, work = std::move(work)] {
    // Responses that slow readers haven't taken may have piled up since.
    absl::Status status = call.context->IsCancelled()
                              ? absl::CancelledError()
                              : reactor->call().CheckEntry();
    if (status.ok()) status = work(reactor->call());
    if (status.ok()) {
      reactor->call().Charge(call.response->Length());
      // A smaller one fits the window that every HTTP/2 stream starts with.
      if (call.response->Length() > 60 * limits::kKiB)
        reactor->call().AwaitReader();
    }
    reactor->End(status);
  };
  // Two changes of thread cost more than the lookup. It may wait on disk, but
  // gRPC has two threads or more, and only one at a time is taken.
  constexpr size_t kSmallRequestBytes = 512;
  if (method.lane == Lane::kLookup &&
      call.request->Length() <= kSmallRequestBytes &&
      !answering_in_place_.exchange(true)) {
    answer();
    answering_in_place_ = false;
  } else {
    Run(method.lane, std::move(answer));
  }
  return reactor;
}

}  // namespace hasrun
