#include "client/src/trace/tracee.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/src/base/paths.h"

namespace hasrun {
namespace {

iovec RemoteRange(uint64_t address, size_t size_bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel follows it, not we.
  return {reinterpret_cast<void*>(address), size_bytes};
}

}  // namespace

bool Tracee::Read(uint64_t address, void* into, size_t size_bytes) {
  const iovec local = {into, size_bytes};
  const iovec remote = RemoteRange(address, size_bytes);
  const ssize_t count = process_vm_readv(id_, &local, 1, &remote, 1, 0);
  refused_ |= count < 0 && errno != EFAULT && errno != ESRCH;
  return count == static_cast<ssize_t>(size_bytes);
}

std::optional<std::string> Tracee::ReadString(uint64_t address,
                                              size_t limit_bytes) {
  // A divisor of every page size, so that no piece reaches into a missing page.
  constexpr size_t kPieceBytes = 1024;
  std::array<char, kPieceBytes> piece;
  std::string text;
  while (text.size() <= limit_bytes) {
    const size_t count = kPieceBytes - address % kPieceBytes;
    if (!Read(address, piece.data(), count)) break;
    const size_t length = strnlen(piece.data(), count);
    text.append(piece.data(), length);
    if (length < count) return text;
    address += count;
  }
  return std::nullopt;
}

bool Tracee::Write(uint64_t address, absl::string_view bytes) const {
  const iovec local = {const_cast<char*>(bytes.data()), bytes.size()};
  const iovec remote = RemoteRange(address, bytes.size());
  return process_vm_writev(id_, &local, 1, &remote, 1, 0) == std::ssize(bytes);
}

std::optional<std::string> Tracee::PathOf(int fd) {
  absl::StatusOr<std::string> path =
      ReadLink(fd == AT_FDCWD ? absl::StrCat("/proc/", id_, "/cwd")
                              : absl::StrCat("/proc/", id_, "/fd/", fd));
  refused_ |= !path.ok() && !absl::IsNotFound(path.status());
  if (!path.ok() || !path->starts_with('/') || path->ends_with(" (deleted)")) {
    return std::nullopt;
  }
  return *std::move(path);
}

}  // namespace hasrun
