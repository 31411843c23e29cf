#include "client/src/base/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "common/status.h"

namespace hasrun {
namespace {

// After a read or write that failed: whether it is worth repeating.
bool WaitToRetry(int fd, int16_t event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd ready = {fd, event, 0};
  poll(&ready, 1, -1);
  return true;
}

}  // namespace

absl::StatusOr<Pipe> MakePipe() {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ERRNO_ERROR("making a pipe");
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

absl::StatusOr<bool> ReadSome(int fd, std::string& chunk) {
  std::array<char, size_t{1} << 17> buffer;
  while (true) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count >= 0) {
      chunk.assign(buffer.data(), count);
      return count > 0;
    }
    if (!WaitToRetry(fd, POLLIN)) return ERRNO_ERROR("reading");
  }
}

absl::Status WriteToCaller(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EPIPE) {
      return absl::CancelledError("the reader of its output has gone");
    } else if (!WaitToRetry(fd, POLLOUT)) {
      return ERRNO_ERROR("writing to descriptor ", fd);
    }
  }
  return absl::OkStatus();
}

void AdoptStandardDescriptors(const std::array<int, 3>& standard) {
  for (int fd = 0; fd < 3; ++fd) dup2(standard[fd], fd);
}

void CloseDescriptorsFrom(int lowest) {
  if (syscall(SYS_close_range, lowest, ~0U, 0) == 0) return;
  // Linux has had that call only since 5.9.
  for (auto fd = sysconf(_SC_OPEN_MAX); fd >= lowest; --fd) {
    close(static_cast<int>(fd));
  }
}

absl::StatusOr<std::string> FindOwnProgram(absl::string_view name) {
  std::vector<std::string> search = SearchDirectories(CurrentVariables());
  if (const auto self = ReadLink("/proc/self/exe"); self.ok()) {
    search.emplace(search.begin(), ParentOf(*self));
  }
  std::optional<std::string> program = FindProgram(name, search);
  if (program) program = RealPath(*program);
  if (!program) {
    return absl::NotFoundError(
        absl::StrCat(name, " is neither beside this program nor on PATH"));
  }
  return *program;
}

absl::Status RunDetached(const std::array<int, 3>& standard,
                         absl::FunctionRef<void()> body) {
  const pid_t middle = fork();
  if (middle < 0) return ERRNO_ERROR("starting a process");
  if (middle == 0) {
    if (fork() == 0) {
      sigset_t none;
      sigemptyset(&none);
      sigprocmask(SIG_SETMASK, &none, nullptr);
      AdoptStandardDescriptors(standard);
      CloseDescriptorsFrom(3);
      body();
    }
    _exit(0);
  }
  TEMP_FAILURE_RETRY(waitpid(middle, nullptr, 0));
  return absl::OkStatus();
}

}  // namespace hasrun
