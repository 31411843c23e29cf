#include "client/src/transport/connection.h"

#include <algorithm>
#include <cstdint>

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

// From half of `pause` to all of it, so that clients don't return in step.
absl::Duration Jittered(absl::Duration pause) {
  return pause * (0.5 + static_cast<uint8_t>(RandomBytes(1)[0]) / 510.0);
}

}  // namespace

absl::Status Connection::Call(absl::Duration timeout, Attempt attempt) {
  const auto bytes_moved = [this] {
    return activity_.bytes_uploaded + activity_.bytes_downloaded;
  };
  absl::Time failing_since = absl::InfiniteFuture();
  absl::Duration pause = kFirstPause;
  while (true) {
    RETURN_IF_ERROR(activity_.CheckCancelled());
    const uint64_t moved_before = bytes_moved();
    const absl::StatusOr<Channel> channel = GetChannel();
    const absl::Status status =
        channel.ok() ? TryOnce(*channel, timeout, attempt) : channel.status();
    if (!absl::IsUnavailable(status)) return NameServer(status);

    if (channel.ok()) DropChannel(*channel);
    if (failing_since > absl::Now() || bytes_moved() != moved_before) {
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
  const absl::StatusOr<Channel> channel = GetChannel();
  if (!channel.ok()) return NameServer(channel.status());
  const absl::Status status = TryOnce(*channel, timeout, attempt);
  if (absl::IsUnavailable(status)) DropChannel(*channel);
  return NameServer(status);
}

absl::StatusOr<Connection::Channel> Connection::GetChannel() {
  const absl::MutexLock lock(&channel_mu_);
  if (channel_ == nullptr) {
    ASSIGN_OR_RETURN(channel_, OpenChannel(settings_));
  }
  return channel_;
}

void Connection::DropChannel(const Channel& channel) {
  const absl::MutexLock lock(&channel_mu_);
  if (channel_ == channel) channel_ = nullptr;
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
