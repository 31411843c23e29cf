#include "client/src/base/system_release.h"

#include <sys/utsname.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "common/files.h"
#include "common/limits.h"

namespace hasrun {

std::string ReleaseId() {
  const std::string release =
      ReadFile("/etc/os-release", limits::kMiB).value_or("");
  std::string id;
  for (const char* key : {"ID=", "VERSION_ID="}) {
    for (absl::string_view line : absl::StrSplit(release, '\n')) {
      if (absl::ConsumePrefix(&line, key)) {
        absl::StrAppend(&id, absl::StrReplaceAll(line, {{"\"", ""}}), " ");
      }
    }
  }
  utsname names{};
  uname(&names);
  return id + names.machine;
}

bool IsReleaseLibrary(absl::string_view path) {
  absl::ConsumePrefix(&path, "/usr");
  if (IsWithin(path, "/lib/locale") || IsWithin(path, "/share/locale"))
    return true;
  absl::string_view directory = ParentOf(path);
  const bool converter = absl::StrContains(directory, "/gconv");
  directory = directory.substr(0, directory.find("/gconv"));
  if (absl::StrContains(NameOf(directory), "-linux-gnu"))
    directory = ParentOf(directory);
  return (directory == "/lib" || directory == "/lib64") &&
         (converter || absl::StrContains(NameOf(path), ".so"));
}

std::optional<std::string> AsPartOfRelease(const std::string& path) {
  if (!IsReleaseLibrary(path)) return std::nullopt;
  // A library may be a link to one that somebody installed by hand.
  std::optional<std::string> real = RealPath(path);
  return real && IsReleaseLibrary(*real) ? real : std::nullopt;
}

}  // namespace hasrun
