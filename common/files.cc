#include "common/files.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "common/directory_entries.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::Status Descriptor::Close() {
  if (!valid() || close(std::exchange(fd_, -1)) == 0) return absl::OkStatus();
  return ERRNO_ERROR("closing");
}

absl::StatusOr<Descriptor> Open(const std::string& path, int flags,
                                mode_t mode) {
  const auto fd = static_cast<int>(
      TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, mode)));
  if (fd < 0) return ERRNO_ERROR("opening ", Quote(path));
  return Descriptor(fd);
}

absl::Status WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return ERRNO_ERROR("writing");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> ReadAt(int fd, uint64_t offset,
                              absl::Span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(fd, buffer.data() + filled, buffer.size() - filled,
              static_cast<off_t>(offset + filled)));
    if (count < 0) return ERRNO_ERROR("reading");
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t limit_bytes) {
  ASSIGN_OR_RETURN(const Descriptor file, Open(path, O_RDONLY));
  std::string content;
  std::array<char, 16384> buffer;
  while (content.size() <= limit_bytes) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) return ERRNO_ERROR("reading ", Quote(path));
    if (count == 0) return content;
    content.append(buffer.data(), count);
  }
  return InvalidArgument(Quote(path), " is past the limit of ", limit_bytes,
                         " bytes");
}

absl::Status MakeDirectories(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) == 0) return absl::OkStatus();
  const size_t slash = path.rfind('/');
  if (errno == ENOENT && slash != std::string::npos && slash > 0) {
    RETURN_IF_ERROR(MakeDirectories(path.substr(0, slash), mode));
    if (mkdir(path.c_str(), mode) == 0) return absl::OkStatus();
  }
  const int error_number = errno;
  struct stat status;
  if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    return absl::OkStatus();
  }
  return SystemError(error_number, "creating the directory ", Quote(path));
}

absl::StatusOr<std::vector<std::string>> ListDirectory(
    const std::string& path) {
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, ReadDirectory(path));
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (DirectoryEntry& entry : entries) names.push_back(std::move(entry.name));
  return names;
}

uint64_t ShallowDiskBytes(const std::string& directory) {
  uint64_t total = 0;
  for (const std::string& name :
       ListDirectory(directory).value_or(std::vector<std::string>())) {
    struct stat status;
    if (lstat(absl::StrCat(directory, "/", name).c_str(), &status) == 0) {
      total += status.st_blocks * uint64_t{512};
    }
  }
  return total;
}

absl::Status RemoveRecursively(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  if (errno != EISDIR) return ERRNO_ERROR("removing ", Quote(path));
  chmod(path.c_str(), 0700);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(path));
  for (const std::string& name : names) {
    RETURN_IF_ERROR(RemoveRecursively(absl::StrCat(path, "/", name)));
  }
  if (rmdir(path.c_str()) != 0) return ERRNO_ERROR("removing ", Quote(path));
  return absl::OkStatus();
}

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(getrandom(&bytes[filled], count - filled, 0));
    if (got < 0) std::abort();  // Every kernel that we run on has the call.
    filled += got;
  }
  return bytes;
}

}  // namespace hasrun
