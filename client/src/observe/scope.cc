#include "client/src/observe/scope.h"

#include <algorithm>

#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/observe/ignored_paths.h"
#include "common/text.h"

namespace hasrun {

Scope::Scope(const History& history, const Circumstances& circumstances)
    : circumstances_(circumstances), left_out_(circumstances.left_out) {
  const Roots& roots = circumstances.roots;
  std::vector<std::string> links = circumstances.links_entered;
  for (const auto& [path, past] : history.paths) {
    if (past.original.is_symlink() && !past.replaced() &&
        IsWithin(path, roots.workspace())) {
      links.push_back(path);
    }
  }
  for (const std::string& link : links) {
    const std::optional<std::string> real = circumstances.real_path_now(link);
    if (real && circumstances.stamp_now(*real).is_directory() &&
        !IsWithin(*real, roots.workspace()) && !roots.IsAtOrAboveRoot(*real) &&
        !IsSystemPath(*real)) {
      linked_[link] = *real;
    }
  }
}

bool Scope::IsIgnored(const std::string& path) {
  if (IsAlwaysIgnored(path, circumstances_.roots)) return true;
  if (left_out_.HolderOf(path) != nullptr) return true;
  for (const std::string& pattern : circumstances_.ignore_patterns) {
    bool matches = MatchesPattern(path, pattern);
    for (const auto& [link, real] : linked_) {
      matches |= IsWithin(path, real) &&
                 MatchesPattern(JoinPath(link, PathBelow(path, real)), pattern);
    }
    if (matches) {
      patterns_used_.insert(pattern);
      return true;
    }
  }
  return false;
}

bool Scope::IsTemporary(absl::string_view path) const {
  const auto& directories = circumstances_.temporary_directories;
  return !circumstances_.roots.InWorkspace(path) &&
         std::any_of(
             directories.begin(), directories.end(),
             [&](const std::string& top) { return IsWithin(path, top); });
}

bool Scope::GoesWithoutSaying(absl::string_view path,
                              const Stamp& stamp) const {
  if (!stamp.is_directory() && !stamp.is_symlink()) return false;
  const auto& directories = circumstances_.temporary_directories;
  return circumstances_.roots.IsAtOrAboveRoot(path) ||
         std::any_of(
             directories.begin(), directories.end(),
             [&](const std::string& top) { return IsWithin(top, path); });
}

Scope::Place Scope::Locate(const std::string& real,
                           const Access& access) const {
  const std::string& workspace = circumstances_.roots.workspace();
  if (IsWithin(real, workspace))
    return {real, IsWithin(access.base, workspace)};
  std::optional<Place> bypassing;
  for (const auto& [link, directory] : linked_) {
    if (!IsWithin(real, directory)) continue;
    std::string path = JoinPath(link, PathBelow(real, directory));
    const bool through =
        IsWithin(access.base, directory) ||
        std::any_of(access.waypoints.begin(), access.waypoints.end(),
                    [&, &link = link](const Waypoint& passed) {
                      return passed.path == link;
                    });
    if (through) return {std::move(path), access.has(Access::kRelative)};
    bypassing = {std::move(path), false, link};
  }
  if (bypassing) return *std::move(bypassing);
  // Through a link, where it leads is spelled out, and is a condition itself.
  const bool direct = std::none_of(
      access.waypoints.begin(), access.waypoints.end(),
      [](const Waypoint& passed) { return passed.stamp.is_symlink(); });
  return {real, direct && IsWithin(access.base, workspace)};
}

std::string Scope::Show(const std::string& path) const {
  const std::string& workspace = circumstances_.roots.workspace();
  return Quote(IsWithin(path, workspace) ? RelativePath(path, workspace)
                                         : path);
}

}  // namespace hasrun
