#include "client/src/transport/connection.h"

#include <algorithm>
#include <cstdint>
#include <random>
#include <utility>

#include "absl/time/clock.h"
#include "client/src/transport/channel.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// For a server that accepts connections but asks to try later.
constexpr absl::Duration kPatienceWhenBusy = absl::Seconds(10);
constexpr absl::Duration kFirstPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
constexpr absl::Duration kChoiceLasts = absl::Minutes(1);

// From half of `pause` to all of it, so that clients don't return in step.
absl::Duration Jittered(absl::Duration pause) {
  return pause * (0.5 + static_cast<uint8_t>(RandomBytes(1)[0]) / 510.0);
}

}  // namespace

Connection::Connection(ServerSettings settings, Activity& activity)
    : settings_(std::move(settings)),
      members_(SplitAddresses(settings_.address).size()),
      activity_(activity) {}

absl::Status Connection::Call(absl::Duration timeout, Attempt attempt) {
  ChooseAnewIfDue();
  absl::Time failing_since = absl::InfiniteFuture();
  absl::Duration pause = kFirstPause;
  bool was_down = false;
  bool may_time_out = is_cluster();
  while (true) {
    RETURN_IF_ERROR(activity_.CheckCancelled());
    const uint64_t uploaded = activity_.bytes_uploaded;
    const uint64_t downloaded = activity_.bytes_downloaded;
    const absl::Time began = absl::Now();
    const absl::StatusOr<Channel> channel = GetChannel();
    const absl::Status status =
        channel.ok() ? TryOnce(*channel, timeout, attempt) : channel.status();
    if (channel.ok() && absl::IsDeadlineExceeded(status) &&
        std::exchange(may_time_out, false)) {
      DropChannel(*channel, status);
      continue;
    }
    if (!absl::IsUnavailable(status)) return NameServer(status);

    const bool link_broke = channel.ok() && DropChannel(*channel, status);
    // A daemon that refuses an upload has been sent its beginning even so.
    const bool got_on =
        activity_.bytes_downloaded != downloaded ||
        (activity_.bytes_uploaded != uploaded &&
         (link_broke || was_down || absl::Now() > began + kPatienceWhenBusy));
    was_down = !channel.ok();
    if (failing_since == absl::InfiniteFuture() || got_on) {
      failing_since = absl::Now();
      pause = kFirstPause;
    }
    absl::Duration patience = absl::Milliseconds(patience_millis_.load());
    if (channel.ok()) patience = std::max(patience, kPatienceWhenBusy);
    if (absl::Now() + pause > failing_since + patience) {
      return NameServer(status);
    }
    absl::SleepFor(Jittered(pause));
    pause = std::min(2 * pause, kLongestPause);
  }
}

absl::Status Connection::CheckWritable() {
  const absl::MutexLock lock(&calls_mu_);
  RETURN_IF_ERROR(NameServer(rejection_));
  if (!settings_.login || !settings_.login->read_only())
    return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "your token for ", Printable(settings_.address), " is read-only"));
}

void Connection::Cancel() {
  const absl::MutexLock lock(&calls_mu_);
  activity_.cancelled = true;
  for (grpc::ClientContext* call : calls_) call->TryCancel();
}

absl::Status Connection::CallOnce(absl::Duration timeout, Attempt attempt) {
  RETURN_IF_ERROR(activity_.CheckCancelled());
  ChooseAnewIfDue();
  const absl::StatusOr<Channel> channel = GetChannel();
  if (!channel.ok()) return NameServer(channel.status());
  const absl::Status status = TryOnce(*channel, timeout, attempt);
  if (absl::IsUnavailable(status)) DropChannel(*channel, status);
  return NameServer(status);
}

absl::StatusOr<Connection::Channel> Connection::GetChannel() {
  const absl::MutexLock lock(&channel_mu_);
  if (channel_ == nullptr) {
    ASSIGN_OR_RETURN(const OpenedChannel link, OpenChannel(settings_, member_));
    channel_ = link.channel;
    member_ = link.member;
  }
  return channel_;
}

bool Connection::DropChannel(const Channel& channel,
                             const absl::Status& status) {
  // A channel on an adopted socket has no state.
  const bool over_tcp = members_ > 0 && !settings_.address.starts_with("unix:");
  const bool link_broke = absl::IsUnavailable(status) && over_tcp &&
                          channel->GetState(false) != GRPC_CHANNEL_READY;
  const absl::MutexLock lock(&channel_mu_);
  if (channel_ == channel) {
    channel_ = nullptr;
    // Only the same daemon can resume an upload, and a dead one costs little.
    if (!link_broke) ++member_;
  }
  return link_broke;
}

// Or long-lived clients would stay away from a daemon that has come back.
void Connection::ChooseAnewIfDue() {
  if (!is_cluster()) return;
  const absl::MutexLock lock(&channel_mu_);
  if (absl::Now() < choice_due_) return;
  if (const absl::MutexLock calls_lock(&calls_mu_); !calls_.empty()) return;
  choice_due_ = absl::Now() + kChoiceLasts;
  const size_t member = std::random_device()() % members_;
  if (member != std::exchange(member_, member)) channel_ = nullptr;
}

absl::Status Connection::TryOnce(const Channel& channel, absl::Duration timeout,
                                 Attempt attempt) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  if (settings_.login) {
    context.AddMetadata("authorization", "Bearer " + settings_.login->secret);
  }
  {
    const absl::MutexLock lock(&calls_mu_);
    RETURN_IF_ERROR(activity_.CheckCancelled());
    calls_.insert(&context);
  }
  const absl::Status status = attempt(channel, context);
  const absl::MutexLock lock(&calls_mu_);
  calls_.erase(&context);
  if (absl::IsUnauthenticated(status)) rejection_ = status;
  // A server that shuts down cancels the calls that it couldn't finish.
  return absl::IsCancelled(status) && !activity_.cancelled
             ? absl::UnavailableError(status.message())
             : status;
}

absl::Status Connection::NameServer(const absl::Status& status) const {
  if (status.ok()) return status;
  const std::string server =
      settings_.address.empty()
          ? "the private daemon"
          : absl::StrCat("the cache at ", Printable(settings_.address));
  const bool down =
      absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
  return {status.code(), absl::StrCat(server, down ? " is unavailable: " : ": ",
                                      Printable(status.message()))};
}

}  // namespace hasrun
