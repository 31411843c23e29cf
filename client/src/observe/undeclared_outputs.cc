#include "client/src/observe/undeclared_outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "client/src/base/subtrees.h"
#include "client/src/staging/confinement.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/step/restore_entry.h"
#include "client/src/trace/resolver.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;

absl::Status CheckMayWriteUndeclared(const Workspace& workspace,
                                     absl::Span<const TreeNode> nodes) {
  if (HoldsHomeDirectory(workspace.root())) {
    return FailedPrecondition("the command wrote ", Quote(nodes.back().path),
                              " in the home directory, where only what is "
                              "declared with -o is restored");
  }
  return CheckLinksStayInside(nodes, workspace.root());
}

absl::Status InTheWay(absl::string_view name) {
  return FailedPrecondition("another ", Quote(name), " is in the way");
}

// Writing a file goes through a link, fails on a directory or a read-only file,
// and keeps an executable bit. Replacing it would do none of that.
bool IsPlainlyOverwritten(const Stamp& obstacle, const TreeNode& node) {
  return obstacle.is_file() && node.is_file() &&
         (!obstacle.is_executable() ||
          node.kind == TreeNode::Kind::kExecutable) &&
         ((obstacle.mode & S_IWUSR) != 0 || geteuid() == 0);
}

// Writing such a file changes it under its other names too.
bool HasOtherNames(const std::string& path) {
  struct stat status;
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         status.st_nlink > 1;
}

// Whether what exists at `name` is all that the entry has there, or at least
// that.
bool IsAlreadyDone(const Placement& placement, absl::string_view name,
                   Kind mark) {
  const auto first =
      std::lower_bound(placement.nodes.begin(), placement.nodes.end(), name,
                       [](const TreeNode& node, absl::string_view path) {
                         return TreeOrder(node.path, path);
                       });
  const auto end = std::find_if(
      first, placement.nodes.end(),
      [&](const TreeNode& node) { return !IsWithin(node.path, name); });
  if (first == end) return false;
  if (first->kind != TreeNode::Kind::kDirectory) return true;
  if (mark == Kind::kAbsentOrFilled) return true;
  const absl::StatusOr<Snapshot> present =
      Snapshot::Take(placement.PathOf(*first), {.skipped_name = "__pycache__"});
  return present.ok() && std::ssize(present->nodes) == end - first;
}

// A pointer stands for its file here too, unless it is this step's own.
absl::Status CheckPointersAgree(Session& session, const Placement& placement,
                                const FilledList& filled,
                                const Declaration& declaration) {
  absl::flat_hash_set<absl::string_view> probed;
  for (const Condition& condition : filled.list) {
    if (condition.is_mark() && condition.kind != Kind::kReplaced)
      probed.insert(absl::StripPrefix(condition.name, "./"));
  }
  for (const TreeNode& node : placement.nodes) {
    const bool directory = node.kind == TreeNode::Kind::kDirectory;
    if (node.path.empty() || (!directory && !probed.contains(node.path)))
      continue;
    const std::string path = placement.PathOf(node);
    const std::optional<Pointer> pointer = ReadPointer(PointerPathFor(path));
    if (!pointer) continue;
    if (directory) {
      // Files written into it would hide all else that it holds.
      if (!declaration.peek) RETURN_IF_ERROR(LazyFiles(session).Fetch(path));
    } else if (pointer->digest != node.digest &&
               pointer->step != declaration.recipe.fingerprint()) {
      return InTheWay(node.path);
    }
  }
  return absl::OkStatus();
}

// Leaves its plan in the placement.
absl::Status CheckWayIsClear(Session& session, Placement& placement,
                             const FilledList& filled,
                             std::vector<std::string>& already_done) {
  absl::flat_hash_set<absl::string_view> replaced;
  absl::flat_hash_set<absl::string_view> done;
  for (size_t i = 0; i < filled.list.size(); ++i) {
    const Kind kind = filled.list[i].kind;
    const absl::string_view name = absl::StripPrefix(filled.list[i].name, "./");
    if (kind == Kind::kReplaced) replaced.insert(name);
    if ((kind == Kind::kAbsentOrDone || kind == Kind::kAbsentOrFilled) &&
        filled.answers[i]->stamp.exists()) {
      if (!IsAlreadyDone(placement, name, kind)) return InTheWay(name);
      done.insert(name);
      if (kind == Kind::kAbsentOrDone)
        already_done.push_back(JoinPath(placement.path, name));
    }
  }
  ASSIGN_OR_RETURN(RestorePlan plan, PlanRestore(session, placement));
  placement.plan = std::make_shared<RestorePlan>(std::move(plan));
  for (const RestorePlan::Piece& piece : placement.plan->pieces) {
    const TreeNode& node = placement.nodes[piece.first_node];
    for (absl::string_view above = node.path; !above.empty();
         above = ParentOf(above)) {
      if (done.contains(above)) return InTheWay(above);
    }
    if (!piece.obstacle.exists()) continue;
    if (HasOtherNames(placement.PathOf(node)) ||
        (!replaced.contains(node.path) &&
         !IsPlainlyOverwritten(piece.obstacle, node))) {
      return InTheWay(node.path);
    }
  }
  return absl::OkStatus();
}

// For the entry's maker, what the step read and what it wrote were apart. A
// link of this caller's may join them, and the step would then meet its own
// output.
absl::Status CheckNoShortcut(const std::string& root, const Match& match,
                             const FilledList& filled,
                             const Declaration& declaration) {
  absl::flat_hash_set<absl::string_view> files;
  absl::flat_hash_set<absl::string_view> directories;
  for (const Placement& placement : match.undeclared) {
    for (const TreeNode& node : placement.nodes) {
      (node.kind == TreeNode::Kind::kDirectory ? directories : files)
          .insert(node.path);
    }
  }
  for (const Condition& condition : filled.list) {
    if (!condition.is_mark()) continue;
    const absl::string_view name = absl::StripPrefix(condition.name, "./");
    if (!directories.contains(name)) files.insert(name);
    directories.insert(ParentOf(name));
  }
  if (directories.empty() && declaration.outputs.empty())
    return absl::OkStatus();

  const Subtrees declared(PathsOf(declaration.outputs));
  Resolver resolver;
  // Where a name really leads, if a link takes it elsewhere in the workspace.
  const auto detour = [&](absl::string_view name, Links links) {
    Access way{.path = JoinPath(root, name)};
    resolver.Resolve(getpid(), links, way);
    return way.waypoints.empty() || !IsWithin(way.real, root)
               ? std::nullopt
               : std::optional(std::move(way));
  };
  for (const absl::string_view name : directories) {
    if (!name.empty() && !absl::StartsWith(name, "/") &&
        detour(name, Links::kFollow))
      return InTheWay(name);
  }
  for (const Condition& condition : filled.list) {
    absl::string_view name = condition.name;
    if (condition.is_mark() || !absl::ConsumePrefix(&name, "./")) continue;
    const auto way = detour(
        name, condition.kind == Kind::kLink ? Links::kKeep : Links::kFollow);
    if (!way) continue;
    const absl::string_view reached = PathBelow(way->real, root);
    const bool sees_inside =
        condition.kind == Kind::kListing || !way->before.exists();
    if (files.contains(reached) ||
        (sees_inside && directories.contains(reached)) ||
        declared.HolderOf(way->real) != nullptr) {
      return InTheWay(name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CaptureUndeclared(Session& session, absl::Span<const Made> outputs,
                               Capture& capture) {
  if (outputs.empty()) return absl::OkStatus();
  // Null for a directory that only leads to an output.
  std::map<absl::string_view, const Made*, decltype(&TreeOrder)> by_name(
      TreeOrder);
  for (const Made& made : outputs) {
    by_name[made.name] = &made;
    for (auto above = ParentOf(made.name);
         by_name.try_emplace(above).second && !above.empty();) {
      above = ParentOf(above);
    }
  }
  const std::string& root = session.workspace.root();
  Snapshot snapshot{root};
  for (const auto& [name, made] : by_name) {
    TreeNode node{std::string(name), made == nullptr
                                         ? TreeNode::Kind::kDirectory
                                         : KindOf(made->stamp)};
    if (node.kind == TreeNode::Kind::kSymlink) {
      ASSIGN_OR_RETURN(node.target, ReadLink(made->real));
    }
    if (node.kind != TreeNode::Kind::kDirectory) {
      snapshot.files.push_back(
          {made->real, made->stamp, {}, OwnerOf(JoinPath(root, name))});
    }
    snapshot.nodes.push_back(std::move(node));
  }
  RETURN_IF_ERROR(CheckMayWriteUndeclared(session.workspace, snapshot.nodes));
  // What couldn't be restored here must not be promised to others.
  for (const TreeNode& node : snapshot.nodes) {
    const std::string path = JoinPath(root, node.path);
    if (node.kind == TreeNode::Kind::kDirectory &&
        StampOf(path, Links::kKeep).value_or(Stamp()).is_symlink()) {
      RETURN_IF_ERROR(CheckWayThrough(session, path, root));
    }
  }
  std::vector<NamedSnapshot> named;
  named.push_back({kUndeclaredOutputs, std::move(snapshot)});
  return capture.AddWritten(std::move(named));
}

absl::StatusOr<Match> PlaceUndeclared(Session& session, Hit hit,
                                      const FilledList& filled,
                                      const Declaration& declaration) {
  Match match{std::move(hit)};
  for (const Output& output : match.hit.entry.outputs) {
    if (output.name != kUndeclaredOutputs) continue;
    ASSIGN_OR_RETURN(
        Placement placement,
        Place(session, output, match.hit.blobs, session.workspace.root(),
              Placement::Mode::kOverlay));
    RETURN_IF_ERROR(
        CheckMayWriteUndeclared(session.workspace, placement.nodes));
    RETURN_IF_ERROR(
        CheckPointersAgree(session, placement, filled, declaration));
    RETURN_IF_ERROR(
        CheckWayIsClear(session, placement, filled, match.already_done));
    match.undeclared.push_back(std::move(placement));
  }
  RETURN_IF_ERROR(
      CheckNoShortcut(session.workspace.root(), match, filled, declaration));
  return match;
}

}  // namespace hasrun
