#include "client/src/config/directories.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/src/base/environment.h"
#include "client/src/base/file_system.h"
#include "client/src/base/paths.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

std::string XdgDirectory(const char* variable, const char* in_home) {
  const std::string set = GetVariable(variable);
  return JoinPath(set.starts_with('/') ? CleanPath(set)
                                       : JoinPath(HomeDirectory(), in_home),
                  "hasrun");
}

std::string HostDirectory() {
  return JoinPath(XdgDirectory("XDG_CACHE_HOME", ".cache"), HostName());
}

// Whoever can write here can make a changed file pass for an unchanged one.
absl::Status MakePrivateDirectory(const std::string& path) {
  struct stat status;
  if (lstat(path.c_str(), &status) != 0) {
    RETURN_IF_ERROR(MakeDirectories(path, 0700));
    if (lstat(path.c_str(), &status) != 0) return ERRNO_ERROR(Quote(path));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & 022) != 0) {
    return FailedPrecondition(Quote(path), " is not this user's alone");
  }
  return absl::OkStatus();
}

}  // namespace

std::string ConfigDirectory() {
  return XdgDirectory("XDG_CONFIG_HOME", ".config");
}

std::string PrivateStoreDirectory() {
  return JoinPath(HostDirectory(), "store");
}

absl::StatusOr<std::string> MakeLocalDirectory() {
  std::string path = JoinPath(HostDirectory(), "local");
  if (MakePrivateDirectory(path).ok() &&
      FileSystemAt(path) != FileSystem::kOther)
    return path;
  path = absl::StrCat("/var/tmp/hasrun-", geteuid());
  RETURN_IF_ERROR(MakePrivateDirectory(path));
  return path;
}

}  // namespace hasrun
