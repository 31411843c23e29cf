#include "client/src/command/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"
#include "client/src/local/stamp.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"

namespace hasrun {
namespace {

// MAKEFLAGS names it as --jobserver-auth=3,4.
bool IsJobserver(absl::string_view fd, const Variables& variables) {
  for (const char* name : {"MAKEFLAGS", "CARGO_MAKEFLAGS"}) {
    const std::string flags = GetVariable(variables, name);
    for (const absl::string_view flag : absl::StrSplit(flags, ' ')) {
      if (!absl::StartsWith(flag, "--jobserver-")) continue;
      for (const absl::string_view part :
           absl::StrSplit(flag, absl::ByAnyChar("=,"))) {
        if (part == fd) return true;
      }
    }
  }
  return false;
}

bool CanCarryData(int fd) {
  const int flags = fcntl(fd, F_GETFD);
  if (flags < 0 || (flags & FD_CLOEXEC) != 0) return false;
  const Stamp stamp = StampOf(fd).value_or(Stamp());
  // As flock(1) passes its lock.
  if (stamp.is_file() && stamp.size_bytes == 0) {
    return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
  }
  return stamp.is_file() || S_ISFIFO(stamp.mode) || S_ISSOCK(stamp.mode) ||
         S_ISBLK(stamp.mode);
}

bool NamesAFifo(const std::string& text) {
  return text.size() <= limits::kPathBytes && !IsWithin(text, "/dev") &&
         !IsWithin(text, "/proc") &&
         S_ISFIFO(StampOf(text, Links::kFollow).value_or(Stamp()).mode);
}

}  // namespace

std::string FindSideChannel(absl::Span<const std::string> arguments,
                            const Variables& variables) {
  for (const std::string& name :
       ListDirectory("/proc/self/fd").value_or(std::vector<std::string>())) {
    int fd = 0;
    if (absl::SimpleAtoi(name, &fd) && fd > STDERR_FILENO && CanCarryData(fd) &&
        !IsJobserver(name, variables)) {
      return absl::StrCat("the command inherits descriptor ", fd,
                          ", as with <(...); use a file, or close it with ", fd,
                          "<&-");
    }
  }
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (NamesAFifo(argument) || (equals != std::string::npos &&
                                 NamesAFifo(argument.substr(equals + 1)))) {
      return absl::StrCat(Quote(argument), " is a FIFO; use a file instead");
    }
  }
  return "";
}

std::vector<KeptPath> RedirectedFiles() {
  std::vector<KeptPath> files;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!StampOf(fd).value_or(Stamp()).is_file()) continue;
    const absl::StatusOr<std::string> path =
        ReadLink(absl::StrCat("/proc/self/fd/", fd));
    if (!path.ok()) continue;
    files.push_back(
        {*path, absl::StrCat("the file that ",
                             fd == STDOUT_FILENO ? "stdout" : "stderr",
                             " is redirected to")});
  }
  return files;
}

}  // namespace hasrun
