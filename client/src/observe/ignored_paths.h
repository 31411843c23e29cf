#ifndef HASRUN_CLIENT_SRC_OBSERVE_IGNORED_PATHS_H_
#define HASRUN_CLIENT_SRC_OBSERVE_IGNORED_PATHS_H_

#include "absl/strings/string_view.h"
#include "client/src/observe/roots.h"

namespace hasrun {

// Whether a real path is one that never counts as an input or an output: the
// kernel's files, named devices, who and where we are, and named tools' caches.
// Always by name, never a whole directory in which users keep data.
bool IsAlwaysIgnored(absl::string_view path, const Roots& roots);

// A socket for looking up users or for logging.
bool IsHarmlessAddress(absl::string_view address);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_IGNORED_PATHS_H_
