#include "server/blobs/sync.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::Status SyncPath(const std::string& path) {
  ASSIGN_OR_RETURN(const Descriptor file, Open(path, O_RDONLY));
  if (fsync(file.get()) != 0) return ERRNO_ERROR("syncing ", Quote(path));
  return absl::OkStatus();
}

absl::Status MakeSyncedDirectory(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const size_t slash = path.rfind('/');
  if (slash != std::string::npos && slash > 0) {
    RETURN_IF_ERROR(MakeSyncedDirectory(path.substr(0, slash)));
  }
  RETURN_IF_ERROR(MakeDirectories(path, 0700));
  absl::Status status = SyncPath(path + "/..");
  // Or the next call would take it for synced.
  if (!status.ok()) rmdir(path.c_str());
  return status;
}

absl::Status WriteSyncedFile(const std::string& directory,
                             absl::string_view name,
                             absl::string_view content) {
  const std::string path = absl::StrCat(directory, "/", name);
  const std::string staged = path + ".new";
  ASSIGN_OR_RETURN(const Descriptor file,
                   Open(staged, O_WRONLY | O_CREAT | O_TRUNC, 0600));
  RETURN_IF_ERROR(Annotate(WriteAll(file.get(), content), Quote(staged)));
  if (fsync(file.get()) != 0 || rename(staged.c_str(), path.c_str()) != 0) {
    return ERRNO_ERROR("writing ", Quote(path));
  }
  return SyncPath(directory);
}

}  // namespace hasrun
