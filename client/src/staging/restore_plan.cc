#include "client/src/staging/restore_plan.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/local/known_trees.h"
#include "client/src/local/snapshot.h"
#include "client/src/outside/outside_objects.h"
#include "client/src/staging/confinement.h"
#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

class Planner {
 public:
  Planner(Session& session, const Placement& placement)
      : session_(session), placement_(placement), nodes_(placement.nodes) {}

  absl::StatusOr<RestorePlan> Plan() && {
    for (size_t i = 0; i < nodes_.size();) {
      ASSIGN_OR_RETURN(i, Compare(i));
    }
    session_.digests.Identify(absl::MakeSpan(candidates_));
    for (size_t i = 0; i < candidates_.size(); ++i) {
      const size_t node = candidate_nodes_[i];
      const Digest wanted = nodes_[node].is_file()
                                ? nodes_[node].digest
                                : Digest::Of(nodes_[node].target);
      if (candidates_[i].status.ok() && candidates_[i].digest == wanted) {
        plan_.kept.push_back(std::move(candidates_[i]));
      } else {
        plan_.pieces.push_back({node, node + 1, candidates_[i].stamp});
      }
    }
    if (read_only_ && !(plan_.pieces.empty() && plan_.extras.empty())) {
      // It can't be mended in place, but it can be replaced.
      ASSIGN_OR_RETURN(const Stamp top, StampOf(placement_.path, Links::kKeep));
      return RestorePlan{.pieces = {{0, nodes_.size(), top}}};
    }
    return std::move(plan_);
  }

 private:
  bool overlay() const { return placement_.mode == Placement::Mode::kOverlay; }

  // Returns the next node to compare.
  absl::StatusOr<size_t> Compare(size_t index) {
    const TreeNode& node = nodes_[index];
    const bool directory = node.kind == TreeNode::Kind::kDirectory;
    std::string path = placement_.PathOf(node);
    ASSIGN_OR_RETURN(Stamp stamp, StampOf(path, Links::kKeep));
    if (overlay() && directory && stamp.is_symlink()) {
      RETURN_IF_ERROR(CheckWayThrough(session_, path, placement_.path));
      ASSIGN_OR_RETURN(stamp, StampOf(path, Links::kFollow));
    }
    if (directory && stamp.is_directory()) {
      if (overlay()) return index + 1;
      read_only_ |= (stamp.mode & S_IWUSR) == 0;
      RETURN_IF_ERROR(FindExtras(node, path));
      return index + 1;
    }
    const bool comparable = stamp.is_file() || stamp.is_symlink();
    if (comparable && KindOf(stamp) == node.kind &&
        (!node.is_file() || stamp.size_bytes == node.digest.size_bytes())) {
      candidates_.push_back({std::move(path), stamp});
      candidate_nodes_.push_back(index);
      return index + 1;
    }
    size_t end = index + 1;
    while (end < nodes_.size() &&
           (index == 0 || IsWithin(nodes_[end].path, node.path))) {
      ++end;
    }
    plan_.pieces.push_back({index, end, stamp});
    return end;
  }

  absl::Status FindExtras(const TreeNode& directory, const std::string& path) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(path));
    for (const std::string& name : names) {
      const std::string relative = JoinPath(directory.path, name);
      const auto found =
          std::lower_bound(nodes_.begin(), nodes_.end(), relative,
                           [](const TreeNode& a, const std::string& b) {
                             return TreeOrder(a.path, b);
                           });
      if ((found == nodes_.end() || found->path != relative) &&
          !IsOwnName(name)) {
        plan_.extras.push_back(JoinPath(path, name));
      }
    }
    return absl::OkStatus();
  }

  Session& session_;
  const Placement& placement_;
  const std::vector<TreeNode>& nodes_;
  RestorePlan plan_;
  // Whether the step's output has a directory that refuses changes.
  bool read_only_ = false;
  // Of the right kind and size.
  std::vector<LocalFile> candidates_;
  std::vector<size_t> candidate_nodes_;
};

absl::StatusOr<std::string> TreeOf(Session& session, const Output& output,
                                   const BlobMap& at_hand) {
  if (!output.outside) {
    std::string bytes = RecallTree(session.local_directory, output.digest);
    if (!bytes.empty()) return bytes;
    ASSIGN_OR_RETURN(
        bytes, FetchBytes(session, output.digest, at_hand, limits::kTreeBytes));
    RememberTree(session.local_directory, output.digest, bytes);
    return bytes;
  }
  ASSIGN_OR_RETURN(const auto located, session.outside->Locate(output));
  return located->tree;
}

}  // namespace

bool Placement::HasSymlink() const {
  return std::any_of(nodes.begin(), nodes.end(), [](const TreeNode& node) {
    return node.kind == TreeNode::Kind::kSymlink;
  });
}

std::string Placement::PathOf(const TreeNode& node) const {
  return JoinPath(path, node.path);
}

absl::StatusOr<Placement> Place(Session& session, const Output& output,
                                const BlobMap& at_hand, std::string path,
                                Placement::Mode mode) {
  Placement placement{std::move(path), mode, {}, output};
  if (output.outside) placement.outside = {output};
  TreeNode& top = placement.nodes.emplace_back();
  if (output.kind == Output::Kind::kTree) {
    top.kind = TreeNode::Kind::kDirectory;
    ASSIGN_OR_RETURN(const std::string bytes, TreeOf(session, output, at_hand));
    ASSIGN_OR_RETURN(const Tree tree, Tree::Decode(bytes));
    placement.nodes.insert(placement.nodes.end(), tree.nodes().begin(),
                           tree.nodes().end());
  } else if (mode == Placement::Mode::kOverlay) {
    return FailedPrecondition("the entry would replace the whole workspace");
  } else if (output.kind == Output::Kind::kSymlink) {
    top.kind = TreeNode::Kind::kSymlink;
    ASSIGN_OR_RETURN(top.target, FetchBytes(session, output.digest, at_hand,
                                            limits::kPathBytes));
  } else {
    top.digest = output.digest;
    if (output.kind == Output::Kind::kExecutable) {
      top.kind = TreeNode::Kind::kExecutable;
    }
  }
  RETURN_IF_ERROR(CheckNoProtectedName(placement.nodes, output.name));
  return placement;
}

std::vector<Digest> BlobsToPlace(const Session& session,
                                 absl::Span<const Output> outputs) {
  std::vector<Digest> digests;
  for (const Output& output : outputs) {
    if (output.kind == Output::Kind::kSymlink ||
        (output.kind == Output::Kind::kTree && !output.outside &&
         !IsTreeKnown(session.local_directory, output.digest))) {
      digests.push_back(output.digest);
    }
  }
  return digests;
}

absl::StatusOr<RestorePlan> PlanRestore(Session& session,
                                        const Placement& placement) {
  return Planner(session, placement).Plan();
}

}  // namespace hasrun
