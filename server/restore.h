#ifndef HASRUN_SERVER_RESTORE_H_
#define HASRUN_SERVER_RESTORE_H_

#include <string>

#include "absl/status/status.h"

namespace hasrun {

// Makes a data directory, which must be absent or empty, from a backup, and
// logs what it holds.
absl::Status RestoreBackup(const std::string& backup,
                           const std::string& directory);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RESTORE_H_
