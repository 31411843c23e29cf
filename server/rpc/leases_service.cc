#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "hasrun/v1/leases.grpc.pb.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

constexpr Method kLease{"Lease", Role::kWriter, Lane::kRead};

using LeaseReactor =
    grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// All waiters' messages point at the one copy of the holder's progress.
grpc::ByteBuffer EncodeNews(const Leases::News& news) {
  v1::LeaseResponse response;
  response.set_state(static_cast<v1::LeaseResponse::State>(news.state));
  if (news.holder) {
    v1::LeaseHolder& holder = *response.mutable_holder();
    holder.set_user(news.holder->user);
    holder.set_host(news.holder->host);
    holder.set_since_unix_micros(absl::ToUnixMicros(news.holder->since));
  }
  if (!news.progress) return ToBuffer(response);
  std::string start = response.SerializeAsString();
  AppendFieldHeader(v1::LeaseResponse::kProgressFieldNumber,
                    news.progress->size(), start);
  using Shared = std::shared_ptr<const std::string>;
  const std::array slices = {
      grpc::Slice(start),
      grpc::Slice(
          const_cast<char*>(news.progress->data()), news.progress->size(),
          [](void* shared) { delete static_cast<Shared*>(shared); },
          new Shared(news.progress))};
  return {slices.data(), slices.size()};
}

// One claimant's call. Nothing here waits, so it all runs in gRPC's reactions.
class LeaseStream final : public LeaseReactor {
 public:
  static LeaseReactor* Start(Leases& leases, Dispatcher& dispatcher,
                             grpc::CallbackServerContext& context) {
    auto stream = std::make_shared<LeaseStream>(leases, dispatcher, context);
    stream->self_ = stream;
    const absl::MutexLock lock(&stream->mutex_);
    stream->ReadOn(stream->call_->CheckEntry());
    return stream.get();
  }

  LeaseStream(Leases& leases, Dispatcher& dispatcher,
              grpc::CallbackServerContext& context)
      : leases_(leases),
        call_(std::in_place, dispatcher, context, kLease,
              Dispatcher::Call::Kind::kLease) {}

  void OnReadDone(bool ok) override {
    const absl::Status status = ok ? Handle() : absl::CancelledError();
    if (!status.ok() && ticket_) {
      leases_.Leave(*ticket_, Leases::Ending::kFailed);
    }
    const absl::MutexLock lock(&mutex_);
    joined_ = ticket_ != nullptr;
    ReadOn(status);
  }

  void OnWriteDone(bool /*ok*/) override {
    const absl::MutexLock lock(&mutex_);
    writing_ = false;
    outgoing_.Clear();
    WriteOn();
  }

  void OnDone() override {
    if (ticket_) leases_.Leave(*ticket_, Leases::Ending::kFailed);
    call_.reset();
    // A late wake may hold on to this a little longer.
    const std::shared_ptr<LeaseStream> last = std::move(self_);
  }

 private:
  absl::Status Handle() {
    RETURN_IF_ERROR(call_->CheckToken());
    v1::LeaseRequest request;
    RETURN_IF_ERROR(Parse(incoming_, request));
    incoming_.Clear();
    if (request.has_claim() == (ticket_ != nullptr)) {
      return InvalidArgument("only a lease's first message has its claim");
    }
    RETURN_IF_ERROR(CheckCount("bytes of progress", request.progress().size(),
                               limits::kLeaseProgressBytes));
    if (!v1::LeaseRequest::Ending_IsValid(request.ending())) {
      return InvalidArgument("a lease has an unknown ending");
    }
    if (request.has_claim()) RETURN_IF_ERROR(Join(request.claim()));
    if (request.ending() != v1::LeaseRequest::ENDING_UNSPECIFIED) {
      leases_.Leave(*ticket_, static_cast<Leases::Ending>(request.ending()));
      ended_ = true;
    } else if (!request.progress().empty()) {
      leases_.Share(*ticket_, std::move(*request.mutable_progress()));
    }
    return absl::OkStatus();
  }

  absl::Status Join(const v1::LeaseRequest::Claim& claim) {
    ASSIGN_OR_RETURN(const Caller caller, call_->Admit(claim.namespace_name()));
    const absl::StatusOr<Hash> key = Hash::FromBytes(claim.key());
    RETURN_IF_ERROR(Annotate(key.status(), "a lease's key"));
    if (!v1::LeaseRequest::Claim::Standing_IsValid(claim.standing())) {
      return InvalidArgument("a claim has an unknown standing");
    }
    const v1::LeaseHolder& claimant = claim.claimant();
    const std::string& user =
        caller.user.empty() ? claimant.user() : caller.user;
    ticket_ = leases_.Join(
        {caller.scope.home, *key},
        static_cast<Leases::Standing>(claim.standing()),
        {user.substr(0, limits::kProvenanceTextBytes),
         claimant.host().substr(0, limits::kProvenanceTextBytes),
         absl::FromUnixMicros(claimant.since_unix_micros())},
        [weak = std::weak_ptr(self_)] {
          if (const std::shared_ptr<LeaseStream> stream = weak.lock()) {
            const absl::MutexLock lock(&stream->mutex_);
            stream->WriteOn();
          }
        });
    return absl::OkStatus();
  }

  // A read is in flight until the call ends, so its failure tells of a client
  // that is gone.
  void ReadOn(const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!outcome_ && (ended_ || !status.ok())) outcome_ = status;
    if (!outcome_) StartRead(&incoming_);
    WriteOn();
  }

  void WriteOn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (writing_ || finished_) return;
    if (outcome_) {
      finished_ = true;
      return Finish(call_->End(*outcome_));
    }
    const std::optional<Leases::News> news =
        joined_ ? leases_.TakeNews(*ticket_) : std::nullopt;
    if (!news) return;
    outgoing_ = EncodeNews(*news);
    if (news->state == Leases::State::kWaiting ||
        news->state == Leases::State::kGranted) {
      writing_ = true;
      return StartWrite(&outgoing_);
    }
    outcome_ = absl::OkStatus();
    finished_ = true;
    StartWriteAndFinish(&outgoing_, {}, call_->End(*outcome_));
  }

  Leases& leases_;
  std::shared_ptr<LeaseStream> self_;
  std::optional<Dispatcher::Call> call_;
  // Written only while a message is handled. Others see `joined_` first.
  grpc::ByteBuffer incoming_;
  std::shared_ptr<Leases::Ticket> ticket_;
  bool ended_ = false;

  absl::Mutex mutex_;
  bool joined_ ABSL_GUARDED_BY(mutex_) = false;
  grpc::ByteBuffer outgoing_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mutex_);
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

class LeasesService final
    : public v1::Leases::WithRawCallbackMethod_Lease<v1::Leases::Service> {
 public:
  LeasesService(Leases& leases, Dispatcher& dispatcher)
      : leases_(leases), dispatcher_(dispatcher) {}

 private:
  LeaseReactor* Lease(grpc::CallbackServerContext* context) override {
    return LeaseStream::Start(leases_, dispatcher_, *context);
  }

  Leases& leases_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewLeasesService(Cache& cache,
                                                Dispatcher& dispatcher) {
  return std::make_unique<LeasesService>(cache.leases, dispatcher);
}

}  // namespace hasrun
