#include "client/src/trace/addresses.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "common/files.h"
#include "common/limits.h"

namespace hasrun {
namespace {

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
  sockaddr_un local;
  sockaddr_storage room;
};

std::string DescribeInternet(const Address& address) {
  const bool v4 = address.any.sa_family == AF_INET;
  std::array<char, INET6_ADDRSTRLEN> text = {};
  inet_ntop(address.any.sa_family,
            v4 ? static_cast<const void*>(&address.v4.sin_addr)
               : &address.v6.sin6_addr,
            text.data(), text.size());
  absl::string_view host = absl::StripPrefix(text.data(), "::ffff:");
  if (absl::StartsWith(host, "127.") || host == "0.0.0.0" || host == "::1" ||
      host == "::") {
    host = "localhost";
  }
  return absl::StrCat(host, ":",
                      ntohs(v4 ? address.v4.sin_port : address.v6.sin6_port));
}

bool IsInternet(const Address& address) {
  return address.any.sa_family == AF_INET || address.any.sa_family == AF_INET6;
}

// A descriptor can be copied only from a process, and a tracee may be a thread.
pid_t ProcessOf(pid_t thread) {
  constexpr absl::string_view kField = "\nTgid:";
  const std::string status =
      ReadFile(absl::StrCat("/proc/", thread, "/status"), limits::kMiB)
          .value_or("");
  const size_t at = status.find(std::string(kField));
  if (at == std::string::npos) return thread;
  const size_t start = at + kField.size();
  pid_t process = thread;
  return absl::SimpleAtoi(
             status.substr(start, status.find('\n', start) - start), &process)
             ? process
             : thread;
}

}  // namespace

std::string ReadAddress(Tracee& tracee, uint64_t address, uint64_t size_bytes) {
  Address read = {};
  size_bytes =
      std::min<uint64_t>(static_cast<uint32_t>(size_bytes), sizeof read - 1);
  if (address == 0 || !tracee.Read(address, &read, size_bytes)) return "";
  const sa_family_t family = read.any.sa_family;
  if (family == AF_UNSPEC || family == AF_NETLINK || family == AF_ALG)
    return "";
  if (IsInternet(read)) return DescribeInternet(read);
  if (family != AF_UNIX) return absl::StrCat("an address of family ", family);
  constexpr size_t kPathAt = offsetof(sockaddr_un, sun_path);
  if (size_bytes <= kPathAt) return "";
  const char* path = reinterpret_cast<const char*>(&read) + kPathAt;
  if (*path == '\0') {
    return absl::StrCat("unix:@",
                        absl::string_view(path + 1, size_bytes - kPathAt - 1));
  }
  return "unix:" + ResolveParent(CleanPath(
                       JoinPath(tracee.PathOf(AT_FDCWD).value_or("/"), path)));
}

std::string BoundAddress(const Tracee& tracee, int fd) {
  const Descriptor process(
      static_cast<int>(syscall(SYS_pidfd_open, ProcessOf(tracee.id()), 0)));
  const Descriptor socket(
      static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  Address bound = {};
  socklen_t size_bytes = sizeof bound;
  return getsockname(socket.get(), &bound.any, &size_bytes) == 0 &&
                 IsInternet(bound)
             ? DescribeInternet(bound)
             : "";
}

}  // namespace hasrun
