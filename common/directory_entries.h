#ifndef HASRUN_COMMON_DIRECTORY_ENTRIES_H_
#define HASRUN_COMMON_DIRECTORY_ENTRIES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hasrun {

struct DirectoryEntry {
  std::string name;
  // As readdir gives it: DT_UNKNOWN where the file system doesn't say.
  unsigned char type;
};

// All but "." and "..", sorted by the bytes of their names; never only some.
absl::StatusOr<std::vector<DirectoryEntry>> ReadDirectory(
    const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_COMMON_DIRECTORY_ENTRIES_H_
