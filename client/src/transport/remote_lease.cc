#include "client/src/transport/remote_lease.h"

#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <array>
#include <optional>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/src/base/environment.h"
#include "client/src/transport/connection.h"
#include "common/limits.h"
#include "common/status.h"
#include "hasrun/v1/leases.grpc.pb.h"

namespace hasrun {
namespace {

using Claim = v1::LeaseRequest::Claim;
using News = v1::LeaseResponse;

// A step is kept from running, or a process from ending, for no longer.
constexpr absl::Duration kAnswerTime = absl::Seconds(4);
constexpr absl::Duration kFirstClaimTime = absl::Seconds(2);
constexpr absl::Duration kEndTime = absl::Seconds(2);
constexpr absl::Duration kWaiterPatience = absl::Seconds(30);
// A living holder is back long before returning waiters give up on it.
constexpr absl::Duration kReturnPause = absl::Milliseconds(200);
constexpr absl::Duration kHolderReturnTime = absl::Seconds(5);

// One caller's part in a lease, from its claim to its end, across as many calls
// as that takes. The calls run on a thread of its own, which also answers the
// server's pings while the caller computes.
class Claimant final : public Lease {
 public:
  Claimant(Connection& connection, const Hash& key) : connection_(connection) {
    claim_.set_namespace_name(connection.settings().namespace_name);
    claim_.set_key(std::string(key.bytes()));
    claim_.mutable_claimant()->set_user(UserName());
    claim_.mutable_claimant()->set_host(HostName());
    thread_ = std::thread([this] { KeepCalling(); });
  }

  ~Claimant() override { Stop(v1::LeaseRequest::FAILED); }

  void Share(std::string progress) override {
    if (progress.size() > limits::kLeaseProgressBytes) return;
    const absl::MutexLock lock(&mutex_);
    progress_ = std::move(progress);
    progress_unsent_ = true;
    WriteNext();
  }

  void End(Ending ending) override {
    constexpr std::array kEndings = {v1::LeaseRequest::DONE,
                                     v1::LeaseRequest::FAILED,
                                     v1::LeaseRequest::UNSTORABLE};
    Stop(kEndings[static_cast<size_t>(ending)]);
  }

  // The latest that the caller hasn't had, or nothing at the deadline.
  absl::StatusOr<std::optional<News>> AwaitNews(absl::Time deadline) {
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithDeadline(absl::Condition(this, &Claimant::HasNews),
                             deadline);
    if (!news_ && outcome_) return *outcome_;
    return std::exchange(news_, std::nullopt);
  }

 private:
  using Stream = grpc::ClientAsyncReaderWriter<v1::LeaseRequest, News>;

  bool HasNews() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return news_ || outcome_;
  }
  bool IsOver() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return outcome_.has_value();
  }
  bool IsEnding() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return ending_ != v1::LeaseRequest::ENDING_UNSPECIFIED;
  }
  bool IsHolder() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return claim_.standing() == Claim::RETURNING_HOLDER;
  }

  void Stop(v1::LeaseRequest::Ending ending) {
    if (!thread_.joinable()) return;
    {
      const absl::MutexLock lock(&mutex_);
      ending_ = ending;
      if (IsHolder()) {
        WriteNext();
        mutex_.AwaitWithTimeout(absl::Condition(this, &Claimant::IsOver),
                                kEndTime);
      }
      stopped_ = true;
      if (context_ != nullptr) context_->TryCancel();
    }
    thread_.join();
  }

  void KeepCalling() {
    // A daemon may die with the first claim, and another take it.
    absl::Time give_up = connection_.is_cluster()
                             ? absl::Now() + kFirstClaimTime
                             : absl::InfinitePast();
    bool ever_answered = false;
    while (true) {
      const bool last_try = [&] {
        const absl::MutexLock lock(&mutex_);
        return IsEnding();
      }();
      bool answered = false;
      const absl::Status status = connection_.CallOnce(
          absl::InfiniteDuration(), [&](const Connection::Channel& channel,
                                        grpc::ClientContext& context) {
            return Converse(channel, context, answered);
          });
      if (absl::IsAborted(status)) continue;
      ever_answered |= answered;
      if (answered) give_up = absl::Now() + kWaiterPatience;
      const absl::MutexLock lock(&mutex_);
      const bool down =
          absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
      if (!down || stopped_ || last_try ||
          (!IsHolder() && absl::Now() > give_up)) {
        outcome_ =
            status.ok() ? absl::InternalError("the lease has ended") : status;
        return;
      }
      if (!IsHolder() && ever_answered)
        claim_.set_standing(Claim::RETURNING_WAITER);
      mutex_.AwaitWithTimeout(absl::Condition(this, &Claimant::IsEnding),
                              kReturnPause);
    }
  }

  // One call. Aborted: no holder came back, so the next is to claim anew.
  absl::Status Converse(const Connection::Channel& channel,
                        grpc::ClientContext& context, bool& answered) {
    grpc::CompletionQueue queue;
    // The headers go out with the claim.
    context.set_initial_metadata_corked(true);
    const std::unique_ptr<Stream> stream =
        v1::Leases::Stub(channel).PrepareAsyncLease(&context, &queue);
    absl::Time holder_due = absl::InfiniteFuture();
    {
      const absl::MutexLock lock(&mutex_);
      if (stopped_) return absl::OkStatus();
      context_ = &context;
      stream_ = stream.get();
      claim_unsent_ = true;
      progress_unsent_ = !progress_.empty();
      ending_sent_ = false;
      stream->StartCall(nullptr);
      WriteNext();
      if (claim_.standing() == Claim::RETURNING_WAITER) {
        holder_due = absl::Now() + kHolderReturnTime;
      }
    }
    const bool in_time = ReadAll(queue, *stream, holder_due, answered);
    grpc::Status status;
    stream->Finish(&status, &status);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    queue.Shutdown();
    while (queue.Next(&tag, &ok)) {
    }
    const absl::MutexLock lock(&mutex_);
    context_ = nullptr;
    if (stopped_) return absl::OkStatus();
    if (in_time || IsHolder()) return FromGrpc(status);
    if (!answered) return absl::DeadlineExceededError("no answer");
    claim_.set_standing(Claim::NEW);
    return absl::AbortedError("the holder is gone");
  }

  // Returns once nothing is in flight: false if that took a cancel, because no
  // holder was named by `holder_due`.
  bool ReadAll(grpc::CompletionQueue& queue, Stream& stream,
               absl::Time holder_due, bool& answered) {
    News incoming;
    stream.Read(&incoming, &incoming);
    bool in_time = true;
    while (true) {
      void* tag = nullptr;
      bool ok = false;
      const auto event =
          queue.AsyncNext(&tag, &ok, absl::ToChronoTime(holder_due));
      const absl::MutexLock lock(&mutex_);
      if (event == grpc::CompletionQueue::TIMEOUT) {
        in_time = false;
        holder_due = absl::InfiniteFuture();
        context_->TryCancel();
      } else if (tag == &outgoing_) {
        writing_ = false;
        if (ok) WriteNext();
      } else if (ok) {
        answered = true;
        if (incoming.has_holder()) holder_due = absl::InfiniteFuture();
        Hear(incoming);
        stream.Read(&incoming, &incoming);
      } else {
        stream_ = nullptr;
      }
      if (stream_ == nullptr && !writing_) return in_time;
    }
  }

  void Hear(News& news) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (news.state() == News::GRANTED) {
      claim_.set_standing(Claim::RETURNING_HOLDER);
      claim_.mutable_claimant()->set_since_unix_micros(
          news.holder().since_unix_micros());
    }
    news_ = std::move(news);
  }

  // Starts to send what the server hasn't had, unless a write is in flight.
  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (stream_ == nullptr || writing_ || ending_sent_) return;
    const bool ending = IsHolder() && IsEnding();
    if (!claim_unsent_ && !progress_unsent_ && !ending) return;
    outgoing_.Clear();
    if (std::exchange(claim_unsent_, false)) {
      *outgoing_.mutable_claim() = claim_;
    }
    if (ending) {
      outgoing_.set_ending(ending_);
      ending_sent_ = true;
    } else if (std::exchange(progress_unsent_, false)) {
      outgoing_.set_progress(progress_);
    }
    writing_ = true;
    stream_->Write(outgoing_, &outgoing_);
  }

  Connection& connection_;
  absl::Mutex mutex_;
  // What the next call would claim.
  Claim claim_ ABSL_GUARDED_BY(mutex_);
  std::string progress_ ABSL_GUARDED_BY(mutex_);
  v1::LeaseRequest::Ending ending_ ABSL_GUARDED_BY(mutex_) = {};
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<News> news_ ABSL_GUARDED_BY(mutex_);
  // Why there will be no more calls.
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mutex_);

  // Of the call in flight.
  grpc::ClientContext* context_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Stream* stream_ ABSL_GUARDED_BY(mutex_) = nullptr;
  v1::LeaseRequest outgoing_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool claim_unsent_ ABSL_GUARDED_BY(mutex_) = false;
  bool progress_unsent_ ABSL_GUARDED_BY(mutex_) = false;
  bool ending_sent_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

// Passes on what is new since `last`. Returns whether to wait on.
bool Report(const News& news, const News& last, const LeaseWait& wait) {
  const v1::LeaseHolder& holder = news.holder();
  const bool new_holder =
      holder.SerializeAsString() != last.holder().SerializeAsString();
  if (new_holder && wait.on_holder) {
    wait.on_holder({holder.user(), holder.host(),
                    absl::FromUnixMicros(holder.since_unix_micros())});
  }
  return news.progress().empty() || !wait.on_progress ||
         (!new_holder && news.progress() == last.progress()) ||
         wait.on_progress(news.progress());
}

}  // namespace

absl::StatusOr<LeaseAnswer> AcquireLease(Connection& connection,
                                         const Hash& key,
                                         const LeaseWait& wait) {
  using Kind = LeaseAnswer::Kind;
  auto claimant = std::make_unique<Claimant>(connection, key);
  ASSIGN_OR_RETURN(std::optional<News> news,
                   claimant->AwaitNews(absl::Now() + kAnswerTime));
  if (!news) {
    return absl::DeadlineExceededError("the cache didn't answer for a lease");
  }
  News last;
  while (news && news->state() == News::WAITING) {
    if (news->has_holder()) {
      if (!Report(*news, last, wait)) return LeaseAnswer{Kind::kLeft};
      last = *std::move(news);
    }
    if (absl::Now() >= wait.deadline) return LeaseAnswer{Kind::kLeft};
    ASSIGN_OR_RETURN(news, claimant->AwaitNews(wait.deadline));
  }
  if (!news) return LeaseAnswer{Kind::kLeft};
  switch (news->state()) {
    case News::GRANTED:
      return LeaseAnswer{Kind::kGranted, std::move(claimant)};
    case News::DONE:
      return LeaseAnswer{Kind::kDone};
    case News::UNSTORABLE:
      return LeaseAnswer{Kind::kUnstorable};
    default:
      return absl::InternalError("the server's answer needs a newer hasrun");
  }
}

}  // namespace hasrun
