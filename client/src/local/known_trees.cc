#include "client/src/local/known_trees.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "client/src/base/paths.h"
#include "client/src/local/stamp.h"
#include "common/files.h"
#include "common/limits.h"

namespace hasrun {
namespace {

// A tree of about 2,000 files.
constexpr uint64_t kSmallestBytes = 128 * limits::kKiB;
constexpr uint64_t kTotalBytes = 256 * limits::kMiB;

// Empty for a tree that is never kept.
std::string PathFor(const std::string& local_directory, const Digest& digest) {
  if (local_directory.empty() || digest.size_bytes() < kSmallestBytes ||
      digest.size_bytes() > kTotalBytes) {
    return "";
  }
  return JoinPath(local_directory, "trees/" + digest.hash().ToString());
}

void MakeRoom(const std::string& directory, uint64_t size_bytes) {
  std::vector<std::tuple<int64_t, uint64_t, std::string>> by_last_use;
  for (const std::string& name :
       ListDirectory(directory).value_or(std::vector<std::string>())) {
    const std::string path = JoinPath(directory, name);
    const Stamp stamp = StampOf(path, Links::kKeep).value_or(Stamp());
    by_last_use.emplace_back(stamp.modified_nanos, stamp.size_bytes, path);
  }
  std::sort(by_last_use.rbegin(), by_last_use.rend());
  for (const auto& [used, own_bytes, path] : by_last_use) {
    size_bytes += own_bytes;
    if (size_bytes > kTotalBytes) unlink(path.c_str());
  }
}

}  // namespace

bool IsTreeKnown(const std::string& local_directory, const Digest& digest) {
  const std::string path = PathFor(local_directory, digest);
  return !path.empty() && access(path.c_str(), F_OK) == 0;
}

std::string RecallTree(const std::string& local_directory,
                       const Digest& digest) {
  const std::string path = PathFor(local_directory, digest);
  if (path.empty()) return "";
  std::string bytes = ReadFile(path, digest.size_bytes()).value_or("");
  if (Digest::Of(bytes) != digest) return "";
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return bytes;
}

// In place and unsynced, since readers verify it.
void RememberTree(const std::string& local_directory, const Digest& digest,
                  absl::string_view bytes) {
  const std::string path = PathFor(local_directory, digest);
  if (path.empty()) return;
  const std::string directory(ParentOf(path));
  MakeDirectories(directory, 0700).IgnoreError();
  MakeRoom(directory, bytes.size());
  const auto file = Open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (file.ok() && !WriteAll(file->get(), bytes).ok()) unlink(path.c_str());
}

}  // namespace hasrun
