#include "client/src/observe/program_search.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "client/src/base/paths.h"

namespace hasrun {
namespace {

// By directory.
using Tries = absl::flat_hash_map<absl::string_view, const Access*>;

bool IsSelfContained(const Access& found, const History& history,
                     const Roots& roots) {
  if (!found.waypoints.empty() || IsSystemPath(found.real) ||
      roots.HolderOf(found.real).root != nullptr) {
    return false;
  }
  // Programs look for their parts beside themselves, and in ../lib or ../share.
  const std::string around(ParentOf(ParentOf(found.real)));
  for (auto near = history.paths.lower_bound(around);
       near != history.paths.end() && near->first.starts_with(around); ++near) {
    const auto& [path, past] = *near;
    if (path != found.real && past.original.is_file() && !past.replaced() &&
        roots.HolderOf(path).root == nullptr) {
      return false;
    }
  }
  return true;
}

}  // namespace

const ProgramSearch* ProgramSearches::For(const Access& access) const {
  const auto found = by_path.find(access.path);
  return found == by_path.end() || access.changes() ? nullptr : &found->second;
}

ProgramSearches FindProgramSearches(const History& history,
                                    const Circumstances& circumstances) {
  const std::vector<std::string>& directories =
      circumstances.search_directories;
  const absl::flat_hash_set<absl::string_view> on_path(directories.begin(),
                                                       directories.end());
  std::map<absl::string_view, Tries> tries_by_name;
  for (const auto& [access, saw_original] : history.steps) {
    const absl::string_view directory = ParentOf(access->path);
    if (access->op <= Access::Op::kStat && on_path.contains(directory) &&
        !history.Find(access->real)->replaced()) {
      tries_by_name[NameOf(access->path)].try_emplace(directory, access);
    }
  }

  ProgramSearches searches;
  for (const auto& [name, tries] : tries_by_name) {
    // It was a search if it tried each directory in turn until it found one.
    const auto last = std::find_if(
        directories.begin(), directories.end(),
        [&, &tries = tries](const std::string& directory) {
          const auto tried = tries.find(directory);
          return tried == tries.end() || tried->second->before.is_executable();
        });
    ProgramSearch search{std::string(name)};
    if (last != directories.end()) {
      if (!tries.contains(*last)) continue;
      const Access& found = *tries.at(*last);
      search = {std::string(name), *last,
                IsSelfContained(found, history, circumstances.roots),
                found.before};
      searches.by_path[found.path] = search;
    }
    for (auto directory = directories.begin(); directory != last; ++directory) {
      // A file that is there but can't be run may have been read.
      const Access& tried = *tries.at(*directory);
      if (!tried.before.exists()) searches.by_path[tried.path] = search;
    }
  }
  return searches;
}

}  // namespace hasrun
