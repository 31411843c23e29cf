#include "client/src/config/workspace.h"

#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

bool HasOwnMarker(absl::string_view directory) {
  for (const char* marker : {kProjectFile, ".git"}) {
    struct stat status;
    if (lstat(JoinPath(directory, marker).c_str(), &status) == 0 &&
        status.st_uid == geteuid()) {
      return true;
    }
  }
  return false;
}

// Keeps the spelling of `directory`.
std::optional<std::string> FindMarked(absl::string_view directory) {
  for (; directory != "/"; directory = ParentOf(directory)) {
    if (HasOwnMarker(directory) &&
        RealPath(std::string(directory)) != RealPath(HomeDirectory())) {
      return std::string(directory);
    }
  }
  return std::nullopt;
}

// The start of `path` that leads to the real directory `root`, if one does.
std::optional<std::string> SpellingOf(const std::string& root,
                                      absl::string_view path) {
  for (; path != "/"; path = ParentOf(path)) {
    if (RealPath(std::string(path)) == root) return std::string(path);
  }
  return std::nullopt;
}

// Removes each ".." that the disk agrees with, and resolves the others.
std::string WithoutDotDot(const std::string& path) {
  if (!HasComponent(path, "..")) return path;
  std::string result = "/";
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (name != "..") {
      result = JoinPath(result, name);
      continue;
    }
    const std::string parent(ParentOf(result));
    const std::optional<std::string> real = RealPath(JoinPath(result, ".."));
    result = real && real != RealPath(parent) ? *real : parent;
  }
  return result;
}

}  // namespace

bool IsOwnName(absl::string_view name) {
  return name == kOwnDirectory || absl::StartsWith(name, kPartialPrefix);
}

bool IsProtectedPath(absl::string_view path) {
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    // Some file systems ignore case.
    if (IsOwnName(name) || absl::EqualsIgnoreCase(name, ".git") ||
        absl::EqualsIgnoreCase(name, kOwnDirectory) ||
        absl::EqualsIgnoreCase(name, kProjectFile)) {
      return true;
    }
  }
  return false;
}

absl::StatusOr<Workspace> Workspace::Find(const std::string& directory) {
  const std::optional<std::string> real =
      RealPath(directory.empty() ? "." : directory);
  if (!real) {
    return ERRNO_ERROR("finding ", directory.empty() ? "the current directory"
                                                     : Quote(directory));
  }
  Workspace workspace;
  workspace.directory_ = *real;
  std::optional<std::string> root = FindMarked(*real);

  // In a directory that is linked into a workspace, only the shell's spelling
  // leads back to it.
  const std::string spelled =
      CleanPath(directory.starts_with('/') ? directory : GetVariable("PWD"));
  const bool through_link = spelled != *real && !HasComponent(spelled, "..") &&
                            RealPath(spelled) == real;
  if (!root && through_link) {
    if (const std::optional<std::string> linking = FindMarked(spelled)) {
      root = RealPath(*linking);
      if (root) {
        workspace.directory_ = JoinPath(*root, PathBelow(spelled, *linking));
      }
    }
  }
  workspace.marked_ = root.has_value();
  workspace.root_ = root.value_or(*real);
  if (through_link) {
    workspace.shell_root_ = SpellingOf(workspace.root_, spelled).value_or("");
  }
  return workspace;
}

std::vector<std::string> Workspace::Spellings() const {
  if (root_ == "/") return {};
  if (shell_root_.empty() || shell_root_ == root_) return {root_};
  return {root_, shell_root_};
}

std::string Workspace::NameFor(absl::string_view path) const {
  const std::string full = WithoutDotDot(CleanPath(JoinPath(directory_, path)));
  if (IsWithin(full, root_) || !absl::StartsWith(path, "/")) {
    return RelativePath(full, root_);
  }
  // The root may be spelled through a link.
  const std::optional<std::string> spelled = SpellingOf(root_, full);
  return spelled ? RelativePath(full, *spelled) : full;
}

std::string Workspace::PathOf(absl::string_view name) const {
  absl::string_view base = root_;
  for (; IsWithin(name, ".."); name = PathBelow(name, "..")) {
    base = ParentOf(base);
  }
  return CleanPath(JoinPath(base, name));
}

}  // namespace hasrun
