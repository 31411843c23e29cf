#include "client/src/local/path_lock.h"

#include <unistd.h>

#include <map>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/local/file_digests.h"
#include "client/src/local/outer_steps.h"
#include "common/status.h"

namespace hasrun {

// Each path stands for one byte of one file: locked alone for the path itself,
// and shared for the directories above it.
absl::StatusOr<Descriptor> LockPaths(const std::string& local_directory,
                                     absl::Span<const std::string> paths,
                                     absl::FunctionRef<void()> on_wait) {
  if (paths.empty() || local_directory.empty()) return Descriptor();
  // Inner steps lock among themselves, or they would wait for ever for the
  // outer one's outputs.
  const std::string scope = OuterSteps();
  const auto byte_for = [&](absl::string_view path) {
    return static_cast<off_t>(OwnerOf(absl::StrCat(scope, ":", path)) >> 2);
  };
  // Everyone locks in ascending order, so no two can wait for each other.
  std::map<off_t, int16_t> bytes;
  for (const absl::string_view path : paths) {
    bytes[byte_for(path)] = F_WRLCK;
    for (auto above = ParentOf(path); above.size() > 1;
         above = ParentOf(above)) {
      bytes.try_emplace(byte_for(above), F_RDLCK);
    }
  }
  ASSIGN_OR_RETURN(
      Descriptor file,
      Open(JoinPath(local_directory, "paths.lock"), O_RDWR | O_CREAT, 0600));
  bool waited = false;
  for (const auto& [offset, type] : bytes) {
    struct flock range = {type, SEEK_SET, offset, 1, 0};
    if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) continue;
    if (!std::exchange(waited, true)) on_wait();
    if (TEMP_FAILURE_RETRY(fcntl(file.get(), F_OFD_SETLKW, &range)) != 0) {
      return ERRNO_ERROR("locking the outputs");
    }
  }
  return file;
}

}  // namespace hasrun
