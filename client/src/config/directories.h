// Where the client keeps its own files.
#ifndef HASRUN_CLIENT_SRC_CONFIG_DIRECTORIES_H_
#define HASRUN_CLIENT_SRC_CONFIG_DIRECTORIES_H_

#include <string>

#include "absl/status/statusor.h"

namespace hasrun {

// $XDG_CONFIG_HOME/hasrun
std::string ConfigDirectory();

// The private daemon's data. One for each host, since homes are shared.
std::string PrivateStoreDirectory();

// For remembered digests and locks: private, on this host's own disk, and
// created if absent.
absl::StatusOr<std::string> MakeLocalDirectory();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_DIRECTORIES_H_
