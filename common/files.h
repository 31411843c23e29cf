// File system calls that retry, finish their job and name the path on failure.
#ifndef HASRUN_COMMON_FILES_H_
#define HASRUN_COMMON_FILES_H_

#include <fcntl.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace hasrun {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.Close().IgnoreError();
    return *this;
  }
  ~Descriptor() { Close().IgnoreError(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  // Gives up ownership.
  int Release() { return std::exchange(fd_, -1); }
  // For a file that was written: a network file system may report a failed
  // write only here.
  absl::Status Close();

 private:
  int fd_ = -1;
};

// open(2), always with O_CLOEXEC. NotFound if the path is absent.
absl::StatusOr<Descriptor> Open(const std::string& path, int flags,
                                mode_t mode = 0666);

absl::Status WriteAll(int fd, absl::string_view bytes);

// Fills `buffer` from `offset` on, and returns how much it read: less only at
// the end of the file.
absl::StatusOr<size_t> ReadAt(int fd, uint64_t offset, absl::Span<char> buffer);

// A whole file of at most `limit_bytes`; InvalidArgument if it is larger.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t limit_bytes);

// Like mkdir -p.
absl::Status MakeDirectories(const std::string& path, mode_t mode = 0777);

// The names in a directory, less "." and "..", sorted by their bytes.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

// What the things in a directory take on disk, not counting what lies within
// them. 0 for whatever is gone or can't be seen.
uint64_t ShallowDiskBytes(const std::string& directory);

// Like rm -rf, also where directories are read-only. Follows no symlink.
absl::Status RemoveRecursively(const std::string& path);

// Bytes from the kernel's generator, fit for secrets.
std::string RandomBytes(size_t count);

}  // namespace hasrun

#endif  // HASRUN_COMMON_FILES_H_
