// disk_calls.cc replaces the C library's calls on files, for a whole process.
#ifndef HASRUN_TESTS_FAULTS_DISK_CALLS_H_
#define HASRUN_TESTS_FAULTS_DISK_CALLS_H_

#include <cstdint>
#include <string>

namespace hasrun {

struct DiskCall {
  enum class Kind {
    // Also opening a file that exists.
    kRead,
    // All that takes room: bytes, a file, a directory or a link.
    kWrite,
    kSync,
    // Renaming, removing, or changing a mode or a time.
    kChange,
  };

  // Absolute, unless the descriptor is no file's.
  std::string Path() const;

  Kind kind = Kind::kRead;
  const char* function = "";
  // The file, or the directory that `name` is relative to.
  int fd = -1;
  const char* name = nullptr;
};

// What BeforeDiskCall returns to have a call succeed without being made.
inline constexpr int kSkipCall = -1;

// Whoever links disk_calls.cc defines these two. The first returns 0 to let the
// call go on, or the errno that it is to fail with.
int BeforeDiskCall(const DiskCall& call);
uint64_t ReportedFreeBytes(const char* path, uint64_t free_bytes);

}  // namespace hasrun

#endif  // HASRUN_TESTS_FAULTS_DISK_CALLS_H_
