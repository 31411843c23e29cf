#include "client/src/config/logins.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"
#include "client/src/config/directories.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

std::string LoginsPath() { return JoinPath(ConfigDirectory(), "logins"); }

}  // namespace

bool ShareAddress(absl::string_view one, absl::string_view other) {
  const std::vector<std::string> others = SplitAddresses(other);
  for (const std::string& a : SplitAddresses(one)) {
    for (const std::string& b : others) {
      // A host's name has no case, but a path has.
      if (a.starts_with("unix:") ? a == b : absl::EqualsIgnoreCase(a, b))
        return true;
    }
  }
  return false;
}

absl::StatusOr<std::vector<JoinString>> ReadLogins() {
  const std::string path = LoginsPath();
  std::vector<JoinString> logins;
  if (access(path.c_str(), F_OK) != 0) return logins;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, limits::kMiB));
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const absl::StatusOr<JoinString> login = JoinString::Parse(line);
    if (!login.ok()) {
      return InvalidArgument(Printable(path), ":", number,
                             ": this is not a join string; delete the line, "
                             "and run 'hasrun login' again");
    }
    logins.push_back(*login);
  }
  return logins;
}

absl::Status WriteLogin(const std::string& address,
                        const std::optional<JoinString>& login) {
  const std::string path = LoginsPath();
  RETURN_IF_ERROR(MakeDirectories(ConfigDirectory(), 0700));
  ASSIGN_OR_RETURN(const Descriptor lock,
                   Open(path + ".lock", O_RDWR | O_CREAT, 0600));
  // Where a home has no locks, a race can lose a login but not mangle one.
  flock(lock.get(), LOCK_EX);
  ASSIGN_OR_RETURN(std::vector<JoinString> logins, ReadLogins());
  std::erase_if(logins, [&](const JoinString& old) {
    return ShareAddress(old.address, address);
  });
  if (login) logins.push_back(*login);
  std::string text;
  for (const JoinString& kept : logins) text += kept.ToString() + "\n";

  const std::string fresh = path + ".new";
  unlink(fresh.c_str());
  ASSIGN_OR_RETURN(const Descriptor file,
                   Open(fresh, O_WRONLY | O_CREAT | O_EXCL | O_DSYNC, 0600));
  RETURN_IF_ERROR(Annotate(WriteAll(file.get(), text), Quote(fresh)));
  if (std::rename(fresh.c_str(), path.c_str()) != 0) {
    return ERRNO_ERROR("writing ", Quote(path));
  }
  return absl::OkStatus();
}

}  // namespace hasrun
