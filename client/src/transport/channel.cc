#include "client/src/transport/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/src/transport/pinned_tls.h"
#include "client/src/transport/private_daemon.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr std::chrono::seconds kConnectTimeout(2);

grpc::ChannelArguments Arguments() {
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

absl::StatusOr<std::shared_ptr<grpc::Channel>> ConnectTcp(
    const ServerSettings& settings) {
  absl::string_view address = settings.address;
  const bool plain = absl::ConsumePrefix(&address, "http://");
  absl::ConsumeSuffix(&address, "/");
  grpc::ChannelArguments arguments = Arguments();
  // A web proxy, as clusters set for everyone, can't reach this host's own.
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const bool pinned = settings.login && settings.login->pin;
  const auto mismatch = std::make_shared<std::atomic<bool>>(false);
  const std::shared_ptr<grpc::ChannelCredentials> credentials =
      plain    ? grpc::InsecureChannelCredentials()
      : pinned ? PinnedTlsCredentials(*settings.login->pin, mismatch)
               : grpc::SslCredentials({});
  std::shared_ptr<grpc::Channel> channel = grpc::CreateCustomChannel(
      absl::StrCat("dns:///", address), credentials, arguments);
  const auto deadline = std::chrono::system_clock::now() + kConnectTimeout;
  while (true) {
    const grpc_connectivity_state state = channel->GetState(true);
    if (state == GRPC_CHANNEL_READY) return channel;
    if (*mismatch) {
      return absl::UnauthenticatedError(
          "its key is not the one in your join string, so your token wasn't "
          "sent; "
          "if an admin has replaced the key, ask for a new join string");
    }
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return absl::UnavailableError(
          plain || pinned  ? "can't connect"
          : settings.login ? "can't connect, or no authority that this machine "
                             "trusts vouches for it"
                           : "can't connect with TLS (run 'hasrun login' "
                             "first; an --insecure daemon's address "
                             "starts with http://)");
    }
    if (!channel->WaitForStateChange(state, deadline)) {
      return absl::DeadlineExceededError("no answer");
    }
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(
    const ServerSettings& settings) {
  absl::string_view address = settings.address;
  if (address.empty()) {
    ASSIGN_OR_RETURN(Descriptor socket,
                     ConnectPrivateDaemon(settings.private_max_size_bytes));
    return AdoptSocket(std::move(socket));
  }
  if (!absl::ConsumePrefix(&address, "unix:")) return ConnectTcp(settings);
  absl::StatusOr<Descriptor> socket = ConnectUnixSocket(std::string(address));
  if (!socket.ok()) return absl::UnavailableError(socket.status().message());
  return AdoptSocket(*std::move(socket));
}

}  // namespace hasrun
