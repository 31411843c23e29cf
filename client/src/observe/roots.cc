#include "client/src/observe/roots.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/src/base/paths.h"
#include "client/src/base/text_search.h"

namespace hasrun {
namespace {

std::vector<std::string> SpellingsOf(const std::string& path) {
  const std::string real = RealPath(path).value_or(path);
  if (real == "/") return {};
  if (real == path || HasComponent(path, "..")) return {real};
  return {real, path};
}

bool IsEnvironment(absl::string_view prefix) {
  return access(JoinPath(prefix, "pyvenv.cfg").c_str(), F_OK) == 0 ||
         access(JoinPath(prefix, "conda-meta").c_str(), F_OK) == 0;
}

}  // namespace

Roots::Roots(std::vector<std::string> workspace, std::vector<std::string> home,
             const std::vector<std::vector<std::string>>& environments) {
  if (workspace.empty()) workspace = {"/"};
  roots_.push_back({".", std::move(workspace)});
  if (!home.empty()) roots_.push_back({"~", std::move(home)});
  int count = 0;
  for (const std::vector<std::string>& spellings : environments) {
    if (spellings.empty() ||
        std::count(environment_paths_.begin(), environment_paths_.end(),
                   spellings.front()) > 0) {
      continue;
    }
    environment_paths_.insert(environment_paths_.end(), spellings.begin(),
                              spellings.end());
    if (!IsWithin(spellings.back(), this->workspace())) {
      roots_.push_back({absl::StrCat("$", ++count), spellings});
    }
  }
}

Roots Roots::Find(const Workspace& workspace, const Variables& variables,
                  const std::string& program) {
  std::vector<std::string> directories = SearchDirectories(variables);
  if (absl::StrContains(program, '/'))
    directories.emplace_back(ParentOf(program));
  // Tools such as uv use this one without its being on PATH.
  directories.push_back(JoinPath(workspace.root(), ".venv/bin"));
  std::vector<std::vector<std::string>> environments;
  for (const std::string& directory : directories) {
    const std::string path =
        CleanPath(JoinPath(workspace.directory(), directory));
    if (NameOf(path) == "bin" && IsEnvironment(ParentOf(path))) {
      environments.push_back(SpellingsOf(std::string(ParentOf(path))));
    }
  }
  return {workspace.Spellings(), SpellingsOf(HomeDirectory()), environments};
}

Roots::Holder Roots::HolderOf(absl::string_view path) const {
  Holder holder;
  for (const Root& root : roots_) {
    for (const std::string& spelling : root.spellings) {
      if (spelling.size() > holder.spelling.size() &&
          IsWithin(path, spelling)) {
        holder = {&root, spelling};
      }
    }
  }
  return holder;
}

std::string Roots::NameFor(absl::string_view path) const {
  const Holder holder = HolderOf(path);
  if (holder.root == nullptr) return std::string(path);
  return JoinPath(holder.root->token, PathBelow(path, holder.spelling));
}

std::optional<std::string> Roots::PathFor(absl::string_view name) const {
  if (absl::StartsWith(name, "/")) return std::string(name);
  if (IsWithin(name, "..")) return JoinPath(workspace(), name);
  for (const Root& root : roots_) {
    if (IsWithin(name, root.token)) {
      return JoinPath(root.spellings.front(), PathBelow(name, root.token));
    }
  }
  return std::nullopt;
}

bool Roots::InEnvironment(absl::string_view path) const {
  return std::any_of(
      environment_paths_.begin(), environment_paths_.end(),
      [&](const std::string& prefix) { return IsWithin(path, prefix); });
}

bool Roots::IsInstalled(absl::string_view path) const {
  return InEnvironment(path) || (IsSystemPath(path) && !InWorkspace(path));
}

bool Roots::IsAtOrAboveRoot(absl::string_view path) const {
  for (const Root& root : roots_) {
    for (const std::string& spelling : root.spellings) {
      if (IsWithin(spelling, path)) return true;
    }
  }
  return false;
}

std::string Roots::Relocate(absl::string_view text) const {
  std::string out;
  out.reserve(text.size());
  // Whether the string in hand has held a root.
  bool relocated = false;
  for (size_t at = 0; at < text.size();) {
    const size_t stop = std::min(
        relocated ? text.find_first_of(absl::string_view("/\0\n", 3), at)
                  : text.find('/', at),
        text.size());
    absl::StrAppend(&out, text.substr(at, stop - at));
    if (stop == text.size()) break;
    if (text[stop] != '/') {
      // conda rewrites a path inside a binary, and fills the rest of the room
      // that it had with NULs.
      out.push_back(text[stop]);
      at = text[stop] == '\0'
               ? std::min(text.find_first_not_of('\0', stop), text.size())
               : stop + 1;
      relocated = false;
      continue;
    }
    Holder longest;
    for (const Root& root : roots_) {
      for (const std::string& spelling : root.spellings) {
        if (spelling.size() > std::max<size_t>(longest.spelling.size(), 1) &&
            StartsWithPath(text.substr(stop), spelling)) {
          longest = {&root, spelling};
        }
      }
    }
    relocated |= longest.root != nullptr;
    absl::StrAppend(
        &out, longest.root == nullptr ? "/" : "{" + longest.root->token + "}");
    at = stop + std::max<size_t>(longest.spelling.size(), 1);
  }
  return out;
}

bool IsSystemPath(absl::string_view path) {
  for (const char* top :
       {"/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/proc", "/sys",
        "/var/lib", "/var/cache", "/nix/store"}) {
    if (IsWithin(path, top)) return true;
  }
  return false;
}

}  // namespace hasrun
