// For `system = "release"`, which lets machines share results although their
// distribution's libraries are at other patch levels.
#ifndef HASRUN_CLIENT_SRC_BASE_SYSTEM_RELEASE_H_
#define HASRUN_CLIENT_SRC_BASE_SYSTEM_RELEASE_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// Such as "debian 12 x86_64".
std::string ReleaseId();

// Whether a path is one of the distribution's shared libraries, its loader or
// its locale data. Programs, headers, language modules and time zones are not.
bool IsReleaseLibrary(absl::string_view path);

// The real path of such a file, and nothing for any other.
std::optional<std::string> AsPartOfRelease(const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_SYSTEM_RELEASE_H_
