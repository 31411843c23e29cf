#ifndef HASRUN_CLIENT_SRC_OBSERVE_ROOTS_H_
#define HASRUN_CLIENT_SRC_OBSERVE_ROOTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "client/src/base/environment.h"
#include "client/src/config/workspace.h"

namespace hasrun {

// The directories that differ between two users who do the same: the workspace
// ("."), the home directory ("~"), and each conda or Python environment in use
// ("$1", "$2" and so on). A path is named from its root, as in "./data/a.csv",
// "../shared", "~/.Rprofile" or "$1/bin/python", or else it is absolute.
class Roots {
 public:
  struct Root {
    std::string token;
    // The real path first.
    std::vector<std::string> spellings;
  };

  // `environments` may hold some in the workspace, which get no root of their
  // own.
  Roots(std::vector<std::string> workspace, std::vector<std::string> home,
        const std::vector<std::vector<std::string>>& environments);

  // Environments are found by PATH, and by `program` if that is a path.
  static Roots Find(const Workspace& workspace, const Variables& variables,
                    const std::string& program);

  const std::vector<Root>& all() const { return roots_; }
  const std::string& workspace() const {
    return roots_.front().spellings.front();
  }

  // The root that names an absolute path, and the spelling that it starts with.
  struct Holder {
    const Root* root = nullptr;
    absl::string_view spelling;
  };
  Holder HolderOf(absl::string_view path) const;

  std::string NameFor(absl::string_view path) const;
  // Nothing if this caller has no such root.
  std::optional<std::string> PathFor(absl::string_view name) const;

  bool InWorkspace(absl::string_view path) const {
    return HolderOf(path).root == roots_.data();
  }
  bool InEnvironment(absl::string_view path) const;
  // In an environment, or a part of the system.
  bool IsInstalled(absl::string_view path) const;
  // Whether `path` is a root or leads to one.
  bool IsAtOrAboveRoot(absl::string_view path) const;

  // `text` with each root's path replaced by its token in braces.
  std::string Relocate(absl::string_view text) const;

 private:
  std::vector<Root> roots_;
  std::vector<std::string> environment_paths_;
};

// What the distribution and the kernel provide, which is in the same place for
// everyone.
bool IsSystemPath(absl::string_view path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_ROOTS_H_
