// The C library's checking wrappers would clash with these definitions.
#undef _FORTIFY_SOURCE

#include "tests/faults/disk_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <type_traits>

namespace hasrun {

std::string DiskCall::Path() const {
  if (name != nullptr && name[0] == '/') return name;
  const std::string link =
      fd == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(fd);
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(link.c_str(), target.data(), target.size());
  const std::string path(target.data(), size < 0 ? 0 : size);
  return name == nullptr ? path : path + "/" + name;
}

namespace {

template <auto kFunction, typename... Arguments>
auto Pass(const DiskCall& call, Arguments... arguments) {
  static const auto real =
      reinterpret_cast<decltype(kFunction)>(dlsym(RTLD_NEXT, call.function));
  using Result = decltype(real(arguments...));
  const int errno_before = errno;
  const int verdict = BeforeDiskCall(call);
  errno = verdict > 0 ? verdict : errno_before;
  if (verdict == 0) return real(arguments...);
  if constexpr (std::is_pointer_v<Result>) {
    return Result{};
  } else {
    return Result{verdict == kSkipCall ? 0 : -1};
  }
}

bool Creates(int flags) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
}

}  // namespace
}  // namespace hasrun

using hasrun::Creates;
using hasrun::Pass;
using enum hasrun::DiskCall::Kind;

// NOLINTBEGIN: these are the C library's names and signatures.
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = Creates(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Pass<open>({Creates(flags) ? kWrite : kRead, "open", AT_FDCWD, path},
                    path, flags, mode);
}
int openat(int fd, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = Creates(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Pass<openat>({Creates(flags) ? kWrite : kRead, "openat", fd, path}, fd,
                      path, flags, mode);
}
FILE* fopen(const char* path, const char* mode) {
  return Pass<fopen>({kRead, "fopen", AT_FDCWD, path}, path, mode);
}
ssize_t pread(int fd, void* bytes, size_t count, off_t at) {
  return Pass<pread>({kRead, "pread", fd}, fd, bytes, count, at);
}
ssize_t write(int fd, const void* bytes, size_t count) {
  return Pass<write>({kWrite, "write", fd}, fd, bytes, count);
}
ssize_t pwrite(int fd, const void* bytes, size_t count, off_t at) {
  return Pass<pwrite>({kWrite, "pwrite", fd}, fd, bytes, count, at);
}
ssize_t copy_file_range(int from, off64_t* from_at, int to, off64_t* to_at,
                        size_t count, unsigned flags) {
  return Pass<copy_file_range>({kWrite, "copy_file_range", to}, from, from_at,
                               to, to_at, count, flags);
}
int mkdir(const char* path, mode_t mode) noexcept {
  return Pass<mkdir>({kWrite, "mkdir", AT_FDCWD, path}, path, mode);
}
int symlink(const char* target, const char* path) noexcept {
  return Pass<symlink>({kWrite, "symlink", AT_FDCWD, path}, target, path);
}
int fsync(int fd) { return Pass<fsync>({kSync, "fsync", fd}, fd); }
int fdatasync(int fd) { return Pass<fdatasync>({kSync, "fdatasync", fd}, fd); }
int ftruncate(int fd, off_t size) noexcept {
  return Pass<ftruncate>({kChange, "ftruncate", fd}, fd, size);
}
int rename(const char* from, const char* to) noexcept {
  return Pass<rename>({kChange, "rename", AT_FDCWD, to}, from, to);
}
int unlink(const char* path) noexcept {
  return Pass<unlink>({kChange, "unlink", AT_FDCWD, path}, path);
}
int unlinkat(int fd, const char* path, int flags) noexcept {
  return Pass<unlinkat>({kChange, "unlinkat", fd, path}, fd, path, flags);
}
int rmdir(const char* path) noexcept {
  return Pass<rmdir>({kChange, "rmdir", AT_FDCWD, path}, path);
}
int chmod(const char* path, mode_t mode) noexcept {
  return Pass<chmod>({kChange, "chmod", AT_FDCWD, path}, path, mode);
}
int futimens(int fd, const timespec times[2]) noexcept {
  return Pass<futimens>({kChange, "futimens", fd}, fd, times);
}

int statvfs(const char* path, struct statvfs* status) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&statvfs)>(dlsym(RTLD_NEXT, "statvfs"));
  if (real(path, status) != 0) return -1;
  status->f_bavail = status->f_bfree =
      hasrun::ReportedFreeBytes(path, status->f_bavail * status->f_frsize) /
      status->f_frsize;
  return 0;
}
}
// NOLINTEND
