#include "client/src/staging/confinement.h"

#include <optional>

#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// Judged by the text, so that it holds whatever appears at the target later.
bool StaysInside(const TreeNode& link, const std::string& root) {
  const std::string path = ResolveParent(JoinPath(root, link.path));
  absl::string_view directory = ParentOf(path);
  absl::string_view rest = link.target;
  for (; IsWithin(rest, ".."); rest = PathBelow(rest, "..")) {
    directory = ParentOf(directory);
  }
  if (HasComponent(rest, "..") || IsProtectedPath(rest)) return false;
  const std::string target = CleanPath(JoinPath(directory, rest));
  return IsWithin(target, root) || IsWithin(target, ParentOf(path)) ||
         StampOf(target, Links::kFollow).value_or(Stamp()).is_file();
}

}  // namespace

bool HoldsHomeDirectory(const std::string& directory) {
  const std::string home = HomeDirectory();
  return IsWithin(RealPath(home).value_or(home), directory);
}

absl::Status CheckNoProtectedName(absl::Span<const TreeNode> nodes,
                                  absl::string_view name) {
  for (const TreeNode& node : nodes) {
    if (IsProtectedPath(NameOf(node.path))) {
      return FailedPrecondition(
          Quote(JoinPath(name == "." ? "" : name, node.path)),
          " is never restored from a cache, since it can make programs run");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLinksStayInside(absl::Span<const TreeNode> nodes,
                                  const std::string& root) {
  for (const TreeNode& node : nodes) {
    if (node.kind == TreeNode::Kind::kSymlink && !StaysInside(node, root)) {
      return FailedPrecondition(
          "the link ", Quote(node.path),
          " leads out of the workspace; declare it with -o");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWayThrough(Session& session, const std::string& link,
                             const std::string& root) {
  const std::optional<std::string> real = RealPath(link);
  if (real && IsWithin(*real, root) &&
      !IsProtectedPath(PathBelow(*real, root))) {
    return absl::OkStatus();
  }
  LocalFile file{link};
  ASSIGN_OR_RETURN(file.stamp, StampOf(link, Links::kKeep));
  session.digests.Identify({&file, 1});
  if (real && file.owner == 0 && !IsProtectedPath(*real) &&
      !HoldsHomeDirectory(*real)) {
    return absl::OkStatus();
  }
  return FailedPrecondition("the entry would write through the link ",
                            Quote(link));
}

}  // namespace hasrun
