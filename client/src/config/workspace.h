#ifndef HASRUN_CLIENT_SRC_CONFIG_WORKSPACE_H_
#define HASRUN_CLIENT_SRC_CONFIG_WORKSPACE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hasrun {

// hasrun's own directory in a workspace. Its temporary files start the same
// way.
inline constexpr char kOwnDirectory[] = ".hasrun";
inline constexpr char kPartialPrefix[] = ".hasrun-partial-";
inline constexpr char kProjectFile[] = "hasrun.toml";

// Whether a directory entry is hasrun's, and so no part of any step.
bool IsOwnName(absl::string_view name);

// Whether a path is or leads through something that a stored entry may not
// choose to write: Git's files, hasrun's, or a project's settings.
bool IsProtectedPath(absl::string_view path);

// The directory that paths are named from, so that a recipe is the same in
// every checkout.
class Workspace {
 public:
  // The nearest directory at or above `directory` with hasrun.toml or .git,
  // else `directory`. Passes over other users' markers, the home directory and
  // "/". An empty `directory` means the current one.
  static absl::StatusOr<Workspace> Find(const std::string& directory);

  const std::string& root() const { return root_; }
  // Where relative paths start. Within root().
  const std::string& directory() const { return directory_; }
  // Whether a project's marker was found. If not, the root is just the
  // directory.
  bool marked() const { return marked_; }

  // The root as a step may come to spell it: its real path, and the shell's if
  // that goes through a link. None for "/".
  std::vector<std::string> Spellings() const;

  // How a path enters a recipe: from the root if it is inside or was given as
  // a relative path, and else absolute.
  std::string NameFor(absl::string_view path) const;
  // The clean absolute path for a name.
  std::string PathOf(absl::string_view name) const;

 private:
  std::string root_;
  std::string directory_;
  std::string shell_root_;
  bool marked_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_WORKSPACE_H_
