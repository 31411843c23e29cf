// Making files and their names outlive a power cut.
#ifndef HASRUN_SERVER_BLOBS_SYNC_H_
#define HASRUN_SERVER_BLOBS_SYNC_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hasrun {

// Syncs a file's bytes, or a directory's names.
absl::Status SyncPath(const std::string& path);

// Like mkdir -p, for the owner alone, and synced.
absl::Status MakeSyncedDirectory(const std::string& path);

// Writes `directory`/`name` whole or not at all, by way of `name`.new.
absl::Status WriteSyncedFile(const std::string& directory,
                             absl::string_view name, absl::string_view content);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_SYNC_H_
