#include "server/rpc/listener.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr size_t kSocketPathBytes = sizeof(sockaddr_un::sun_path) - 1;

bool IsHostAndPort(absl::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == absl::string_view::npos || colon == 0) return false;
  const absl::string_view host = address.substr(0, colon);
  const absl::string_view digits = address.substr(colon + 1);
  uint32_t port = 0;
  return std::ranges::all_of(digits, absl::ascii_isdigit) &&
         absl::SimpleAtoi(digits, &port) && port <= UINT16_MAX &&
         host != "unix" && host != "unix-abstract" &&
         (host.front() == '[' || !absl::StrContains(host, ':'));
}

bool HasListener(const std::string& path) {
  const Descriptor probe(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kSocketPathBytes);
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&address),
                 sizeof address) == 0 ||
         errno != ECONNREFUSED;
}

}  // namespace

absl::StatusOr<Listener> Listener::Parse(const std::string& address) {
  Listener listener;
  listener.address_ = address;
  absl::string_view path = address;
  if (absl::ConsumePrefix(&path, "unix:") && !path.empty()) {
    if (absl::StartsWith(path, "///")) path.remove_prefix(2);
    if (path.size() > kSocketPathBytes) {
      return InvalidArgument("the socket's path ", Quote(path),
                             " is past Linux's limit of ", kSocketPathBytes,
                             " bytes; give a shorter one with --listen");
    }
    listener.socket_path_ = std::string(path);
  } else if (!IsHostAndPort(address)) {
    return InvalidArgument("can't listen on ", Quote(address),
                           "; write unix:PATH or HOST:PORT");
  }
  return listener;
}

absl::Status Listener::CheckAllowed(const RpcOptions& options) const {
  if (is_unix() || options.insecure || !options.tls.key_path.empty()) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "anyone who can reach ", Quote(address_),
      " could read and write the cache; set up TLS and tokens with 'hasrund "
      "init', "
      "listen on unix:PATH, or pass --insecure to allow that");
}

absl::Status Listener::Claim() {
  if (!is_unix()) return absl::OkStatus();
  struct stat status;
  const bool exists = lstat(socket_path_.c_str(), &status) == 0;
  if (exists && !S_ISSOCK(status.st_mode)) {
    return FailedPrecondition(
        Quote(socket_path_),
        " exists and is not a socket; choose another path");
  }
  // The lock settles a race between daemons that both find no listener.
  ASSIGN_OR_RETURN(
      lock_, Open(socket_path_ + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 ||
      (exists && HasListener(socket_path_))) {
    return FailedPrecondition("another process is listening on ",
                              Quote(socket_path_),
                              "; stop it, or choose another path");
  }
  return absl::OkStatus();
}

std::string Listener::target() const {
  if (!is_unix()) return address_;
  return absl::StrCat("unix:",
                      absl::StrReplaceAll(socket_path_, {{"%", "%25"}}));
}

std::string Listener::Describe(int bound_port) const {
  if (is_unix()) return address_;
  return absl::StrCat(address_.substr(0, address_.rfind(':') + 1), bound_port);
}

std::string Listener::DescribeForOthers(int bound_port) const {
  if (address_.starts_with("0.0.0.0:") || address_.starts_with("[::]:")) {
    return absl::StrCat(MachineName(), ":", bound_port);
  }
  return Describe(bound_port);
}

std::string MachineName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace hasrun
