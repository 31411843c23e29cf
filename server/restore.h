#ifndef HASRUN_SERVER_RESTORE_H_
#define HASRUN_SERVER_RESTORE_H_

#include <string>

#include "absl/status/status.h"

namespace hasrun {

// A backup can't know which of its tokens were revoked later.
enum class OldTokens { kDrop, kKeep };

// Makes a data directory, which must be absent or empty, from a backup, and
// logs what it holds.
absl::Status RestoreBackup(const std::string& backup,
                           const std::string& directory, OldTokens tokens);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RESTORE_H_
