#include "common/directory_entries.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::StatusOr<std::vector<DirectoryEntry>> ReadDirectory(
    const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()),
                                                      closedir);
  if (!directory) return ERRNO_ERROR("listing ", Quote(path));
  std::vector<DirectoryEntry> entries;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(directory.get());
    if (entry == nullptr) break;
    const absl::string_view name = entry->d_name;
    if (name != "." && name != "..")
      entries.push_back({std::string(name), entry->d_type});
  }
  if (errno != 0) return ERRNO_ERROR("listing ", Quote(path));
  std::ranges::sort(entries, {}, &DirectoryEntry::name);
  return entries;
}

}  // namespace hasrun
