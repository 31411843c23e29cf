#include "client/src/command/descriptors.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"
#include "client/src/base/text_search.h"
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

std::vector<int> InheritedDescriptors(const Variables& variables) {
  std::vector<int> inherited;
  for (const std::string& name :
       ListDirectory("/proc/self/fd").value_or(std::vector<std::string>())) {
    int fd = 0;
    if (absl::SimpleAtoi(name, &fd) && fd > STDERR_FILENO && CanCarryData(fd) &&
        !IsJobserver(name, variables)) {
      inherited.push_back(fd);
    }
  }
  return inherited;
}

// As /dev/fd/63 and <&63 do.
bool Mentions(absl::string_view text, int fd) {
  for (const char* before : {"/fd/", "<&", ">&"}) {
    const std::string mention = absl::StrCat(before, fd);
    for (size_t at = text.find(mention); at != absl::string_view::npos;
         at = text.find(mention, at + 1)) {
      if (StartsWithPath(text.substr(at), mention)) return true;
    }
  }
  return false;
}

std::string DescribeSideChannel(int fd) {
  return absl::StrCat("the command inherits descriptor ", fd,
                      ", as with <(...); use a file, or close it with ", fd,
                      "<&-");
}

bool NamesAFifo(const std::string& text) {
  return text.size() <= limits::kPathBytes && !IsWithin(text, "/dev") &&
         !IsWithin(text, "/proc") &&
         S_ISFIFO(StampOf(text, Links::kFollow).value_or(Stamp()).mode);
}

}  // namespace

std::string FindSideChannel(absl::Span<const std::string> arguments,
                            const Variables& variables) {
  constexpr int kHighestInAnyShell = 9;
  for (const int fd : InheritedDescriptors(variables)) {
    const auto tells = [&](absl::string_view text) {
      return Mentions(text, fd);
    };
    if (fd <= kHighestInAnyShell ||
        std::any_of(arguments.begin(), arguments.end(), tells) ||
        std::any_of(
            variables.begin(), variables.end(),
            [&](const auto& variable) { return tells(variable.second); })) {
      return DescribeSideChannel(fd);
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

StrayDescriptors::StrayDescriptors(const Variables& variables) {
  for (const int fd : InheritedDescriptors(variables)) {
    if (!events_.valid())
      events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    const int watch = inotify_add_watch(
        events_.get(), absl::StrCat("/proc/self/fd/", fd).c_str(),
        IN_ACCESS | IN_MODIFY | IN_OPEN);
    if (watch >= 0) {
      watched_[watch] = fd;
    } else {
      // Another user's, as su leaves them. What can't be watched isn't passed
      // on.
      fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
  }
}

std::string StrayDescriptors::FindUse() const {
  inotify_event event;
  if (read(events_.get(), &event, sizeof event) <= 0) return "";
  const auto found = watched_.find(event.wd);
  return DescribeSideChannel(
      (found == watched_.end() ? watched_.begin() : found)->second);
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
