#ifndef HASRUN_CLIENT_SRC_LOCAL_STAMP_H_
#define HASRUN_CLIENT_SRC_LOCAL_STAMP_H_

#include <sys/stat.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace hasrun {

// What the file system tells of a file without reading it. Once a stamp is
// settled, every change to the file changes it.
struct Stamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size_bytes = 0;
  // 0 if there is no such file.
  uint64_t mode = 0;
  int64_t modified_nanos = 0;
  int64_t changed_nanos = 0;

  static Stamp From(const struct stat& status);

  bool exists() const { return mode != 0; }
  bool is_file() const { return S_ISREG(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  bool is_symlink() const { return S_ISLNK(mode); }
  bool is_executable() const { return is_file() && (mode & S_IXUSR) != 0; }

  bool IsSameFile(const Stamp& other) const {
    return device == other.device && inode == other.inode;
  }
  // As after a rename or a new hard link.
  bool DiffersAtMostInChangeTime(Stamp other) const {
    other.changed_nanos = changed_nanos;
    return *this == other;
  }
  friend bool operator==(const Stamp&, const Stamp&) = default;
};

enum class Links { kFollow, kKeep };

// A path that leads nowhere gives a stamp that doesn't exist, not an error.
absl::StatusOr<Stamp> StampOf(const std::string& path, Links links);
absl::StatusOr<Stamp> StampOf(int fd);

// The clock that the kernel stamps files with. It moves in ticks.
int64_t FileClockNanos();

// A write in the same tick as the last one leaves a stamp as it is. This waits
// for the tick to end, and returns false if that would take longer than reading
// the file again.
bool Settle(const Stamp& stamp);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_STAMP_H_
