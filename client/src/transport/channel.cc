#include "client/src/transport/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/src/transport/pinned_tls.h"
#include "client/src/transport/private_daemon.h"
#include "common/status.h"
#include "proto/grpc_lifetime.h"

namespace hasrun {
namespace {

constexpr absl::Duration kConnectTimeout = absl::Seconds(2);
// What a silent address costs: after this, the next is tried beside it.
constexpr absl::Duration kHeadStart = absl::Milliseconds(50);
constexpr absl::Duration kTurn = absl::Milliseconds(2);

grpc::ChannelArguments Arguments() {
  KeepGrpcRunning();
  grpc::ChannelArguments arguments;
  // Retries are ours, and each layer left out shortens the start.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A transfer has no near deadline, so pings are what notice a dead link.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

// Connecting by hand spares the resolver and the load balancer, and shows at
// once if nobody listens.
std::shared_ptr<grpc::Channel> AdoptSocket(Descriptor socket) {
  return grpc::CreateCustomInsecureChannelFromFd("localhost", socket.Release(),
                                                 Arguments());
}

bool IsLoopback(absl::string_view address) {
  return absl::StartsWith(address, "127.") ||
         absl::StartsWith(address, "localhost:") ||
         absl::StartsWith(address, "[::1]:");
}

// A connection to one address, on its way.
class Dial {
 public:
  Dial(const ServerSettings& settings, absl::string_view address, size_t member)
      : settings_(&settings), link_{nullptr, member} {
    if (absl::ConsumePrefix(&address, "unix:")) {
      absl::StatusOr<Descriptor> socket =
          ConnectUnixSocket(std::string(address));
      outcome_ = socket.ok()
                     ? absl::OkStatus()
                     : absl::UnavailableError(socket.status().message());
      if (socket.ok()) link_.channel = AdoptSocket(*std::move(socket));
      return;
    }
    plain_ = absl::ConsumePrefix(&address, "http://");
    absl::ConsumeSuffix(&address, "/");
    grpc::ChannelArguments arguments = Arguments();
    // A web proxy, as clusters set for everyone, can't reach this host's own.
    if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    const std::shared_ptr<grpc::ChannelCredentials> credentials =
        plain_     ? grpc::InsecureChannelCredentials()
        : pinned() ? PinnedTlsCredentials(*settings.login->pin, mismatch_)
                   : grpc::SslCredentials({});
    link_.channel = grpc::CreateCustomChannel(absl::StrCat("dns:///", address),
                                              credentials, arguments);
  }

  // Nothing if it is still on its way at `until`. It gets on only in here.
  const std::optional<absl::Status>& Await(absl::Time until) {
    while (!outcome_) {
      const grpc_connectivity_state state = link_.channel->GetState(true);
      if (state == GRPC_CHANNEL_READY) {
        outcome_ = absl::OkStatus();
      } else if (*mismatch_ || state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
        outcome_ = Failure();
      } else if (!link_.channel->WaitForStateChange(
                     state, absl::ToChronoTime(until))) {
        break;
      }
    }
    return outcome_;
  }

  const OpenedChannel& link() const { return link_; }

 private:
  bool pinned() const { return settings_->login && settings_->login->pin; }

  absl::Status Failure() const {
    if (*mismatch_) {
      return absl::UnauthenticatedError(
          "its key is not the one in your join string, so your token wasn't "
          "sent; if an admin has replaced the key, ask for a new join string");
    }
    return absl::UnavailableError(
        plain_ || pinned() ? "can't connect"
        : settings_->login ? "can't connect, or no authority that this machine "
                             "trusts vouches for it"
                           : "can't connect with TLS (run 'hasrun login' "
                             "first; an --insecure daemon's address "
                             "starts with http://)");
  }

  const ServerSettings* settings_;
  OpenedChannel link_;
  bool plain_ = false;
  std::shared_ptr<std::atomic<bool>> mismatch_ =
      std::make_shared<std::atomic<bool>>(false);
  std::optional<absl::Status> outcome_;
};

}  // namespace

absl::StatusOr<OpenedChannel> OpenChannel(const ServerSettings& settings,
                                          size_t first) {
  const std::vector<std::string> addresses = SplitAddresses(settings.address);
  if (addresses.empty()) {
    ASSIGN_OR_RETURN(Descriptor socket,
                     ConnectPrivateDaemon(settings.private_max_size_bytes));
    return OpenedChannel{AdoptSocket(std::move(socket))};
  }
  std::list<Dial> dials;
  size_t begun = 0;
  absl::Time next_due = absl::InfinitePast();
  absl::Time deadline;
  absl::Status failure;
  while (begun < addresses.size() || !dials.empty()) {
    if (begun < addresses.size() && absl::Now() >= next_due) {
      const size_t member = (first + begun++) % addresses.size();
      dials.emplace_back(settings, addresses[member], member);
      next_due = absl::Now() + kHeadStart;
      deadline = absl::Now() + kConnectTimeout;
    }
    const bool alone = begun == addresses.size() && dials.size() == 1;
    for (auto dial = dials.begin(); dial != dials.end();) {
      const auto& outcome = dial->Await(alone ? deadline : absl::Now() + kTurn);
      if (!outcome) {
        ++dial;
        continue;
      }
      if (outcome->ok()) return dial->link();
      // One that may be back soon is worth waiting for.
      if (!absl::IsUnavailable(failure)) failure = *outcome;
      dial = dials.erase(dial);
      next_due = absl::InfinitePast();
    }
    if (begun == addresses.size() && !dials.empty() &&
        absl::Now() >= deadline) {
      return absl::DeadlineExceededError("no answer");
    }
  }
  return failure;
}

}  // namespace hasrun
