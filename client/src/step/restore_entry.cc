#include "client/src/step/restore_entry.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "client/src/base/paths.h"
#include "client/src/base/subtrees.h"
#include "client/src/local/path_lock.h"
#include "client/src/staging/confinement.h"
#include "client/src/staging/damage.h"
#include "client/src/staging/prefetch.h"
#include "client/src/staging/restore.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// An output from outside its workspace comes back under its last name.
absl::StatusOr<std::string> SafeName(const std::string& name) {
  const bool outside = name.starts_with('/') || HasComponent(name, "..");
  const std::string safe(PathBelow(
      CleanPath(outside ? NameOf(name) : absl::string_view(name)), "/"));
  if (safe.empty() || safe == ".." || IsProtectedPath(safe) ||
      safe.find('\0') != std::string::npos) {
    return FailedPrecondition("the entry has an output named ", Quote(name),
                              ", which is never restored");
  }
  return safe;
}

// The whole entry as one tree, with the directories that lead to its outputs.
absl::StatusOr<Placement> PlaceAll(Session& session, Hit& hit,
                                   const std::string& root) {
  const Entry& entry = hit.entry;
  RETURN_IF_ERROR(
      Prefetch(session, BlobsToPlace(session, entry.outputs), hit.blobs));
  Placement all{root, Placement::Mode::kOverlay};
  std::vector<TreeNode> nodes;
  for (const Output& output : entry.outputs) {
    std::string name;
    if (output.name != kUndeclaredOutputs) {
      ASSIGN_OR_RETURN(name, SafeName(output.name));
    }
    ASSIGN_OR_RETURN(Placement placed,
                     Place(session, output, hit.blobs, root,
                           name.empty() ? all.mode : Placement::Mode::kWhole));
    if (output.outside) all.outside.push_back(output);
    for (TreeNode& node : placed.nodes) {
      node.path = JoinPath(name, node.path);
      if (!node.path.empty()) nodes.push_back(std::move(node));
    }
    for (auto above = ParentOf(name); !above.empty(); above = ParentOf(above)) {
      nodes.push_back({std::string(above), TreeNode::Kind::kDirectory});
    }
  }
  std::sort(nodes.begin(), nodes.end(),
            [](const TreeNode& a, const TreeNode& b) {
              return TreeOrder(a.path, b.path);
            });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  const absl::StatusOr<Tree> tree = Tree::Create(std::move(nodes));
  RETURN_IF_ERROR(Annotate(tree.status(), "the entry's outputs overlap"));
  all.nodes = {{"", TreeNode::Kind::kDirectory}};
  all.nodes.insert(all.nodes.end(), tree->nodes().begin(), tree->nodes().end());
  return all;
}

absl::Status KeepOnly(absl::Span<const std::string> names,
                      Placement& placement) {
  std::vector<std::string> wanted;
  absl::flat_hash_set<std::string> on_the_way;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(wanted.emplace_back(), SafeName(name));
    for (auto above = ParentOf(wanted.back()); !above.empty();
         above = ParentOf(above))
      on_the_way.emplace(above);
    if (!std::ranges::binary_search(placement.nodes, wanted.back(), TreeOrder,
                                    &TreeNode::path)) {
      return InvalidArgument("the result has no output ", Quote(name),
                             "; 'hasrun show' lists them");
    }
  }
  const Subtrees kept(std::move(wanted));
  std::erase_if(placement.nodes, [&](const TreeNode& node) {
    return !node.path.empty() && kept.HolderOf(node.path) == nullptr &&
           !on_the_way.contains(node.path);
  });
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> RestoreBelow(
    Session& session, Hit& hit, absl::Span<const std::string> names,
    const std::string& root) {
  ASSIGN_OR_RETURN(Placement placement, PlaceAll(session, hit, root));
  if (!names.empty()) RETURN_IF_ERROR(KeepOnly(names, placement));
  RETURN_IF_ERROR(MakeDirectories(root));
  placement.path = RealPath(root).value_or(root);
  if (names.empty() && HoldsHomeDirectory(placement.path)) {
    return FailedPrecondition(
        "an entry may not choose what to write in the home "
        "directory; name the outputs, or use --to");
  }
  const std::string lock_name =
      Hash::Of(root + hit.entry.fingerprint().ToString()).ToString();
  const absl::StatusOr<Descriptor> lock =
      LockPaths(session.local_directory, {lock_name}, [] {});
  return RestorePlacements(session, {&placement, 1}, hit.blobs, lock_name);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> RestoreEntry(
    Session& session, const Entry& entry, absl::Span<const std::string> names,
    const std::string& directory) {
  // Keeps the entry from eviction, as any use does.
  ASSIGN_OR_RETURN(auto hits,
                   session.lookups_with_blobs.Lookup({entry.fingerprint()}));
  return RestoreHit(session,
                    {entry, hits[0] ? std::move(hits[0]->blobs) : BlobMap()},
                    names, directory);
}

absl::StatusOr<std::vector<std::string>> RestoreHit(
    Session& session, Hit hit, absl::Span<const std::string> names,
    const std::string& directory) {
  const Workspace& workspace = session.workspace;
  auto displaced = RestoreBelow(
      session, hit, names,
      directory.empty() ? workspace.root()
                        : workspace.PathOf(workspace.NameFor(directory)));
  if (absl::IsDataLoss(displaced.status()))
    ReportDamagedEntry(session, hit.entry);
  return displaced;
}

}  // namespace hasrun
