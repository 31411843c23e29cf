#include "client/src/staging/lazy_files.h"

#include <algorithm>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/local/path_lock.h"
#include "client/src/staging/damage.h"
#include "client/src/staging/restore.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// After this many paths of one directory, a listing is cheaper than asking.
constexpr int kMissesBeforeListing = 8;
constexpr uint64_t kLargestListedDirectoryBytes = 65536;

bool Exists(const std::string& path) {
  return StampOf(path, Links::kKeep).value_or(Stamp()).exists();
}

}  // namespace

FetchLock::FetchLock(const Session& session, absl::string_view path)
    : name("fetch:" + Hash::Of(ParentOf(path)).ToString()),
      held(LockPaths(session.local_directory, {name}, [] {})) {}

absl::StatusOr<std::vector<TreeNode>> LazyFiles::See(const std::string& path) {
  std::vector<TreeNode> nodes;
  const std::optional<Found> found = Find(path);
  if (!found) return nodes;
  ASSIGN_OR_RETURN(const Placement* placement, PlacementFor(*found));
  const absl::string_view below = PathBelow(found->asked, found->path);
  auto node =
      std::lower_bound(placement->nodes.begin(), placement->nodes.end(), below,
                       [](const TreeNode& a, absl::string_view b) {
                         return TreeOrder(a.path, b);
                       });
  for (; node != placement->nodes.end() &&
         (below.empty() || IsWithin(node->path, below));
       ++node) {
    nodes.push_back(*node);
    nodes.back().path = std::string(PathBelow(node->path, below));
  }
  return nodes;
}

std::optional<Output> LazyFiles::OutsideAt(const std::string& path) {
  const std::optional<Found> found = Find(path);
  if (!found || found->pointer.uri.empty()) return std::nullopt;
  return found->pointer.ToOutput(found->path);
}

absl::Status LazyFiles::Fetch(const std::string& path) {
  if (StampOf(path, Links::kFollow).value_or(Stamp()).exists())
    return absl::OkStatus();
  directories_.clear();
  const std::optional<Found> found = Find(path);
  return found ? Restore({*found}) : absl::OkStatus();
}

absl::Status LazyFiles::FetchInside(const std::string& directory,
                                    bool recursively) {
  std::vector<Found> all;
  std::vector<std::string> pending = {directory};
  absl::flat_hash_set<std::pair<uint64_t, uint64_t>> visited;
  while (!pending.empty()) {
    const std::string current = std::move(pending.back());
    pending.pop_back();
    for (const std::string& name :
         ListDirectory(current).value_or(std::vector<std::string>())) {
      const std::string path = JoinPath(current, name);
      if (const auto pointed = PointedName(name)) {
        const std::string target = JoinPath(current, *pointed);
        if (Exists(target)) DropPointer(target);
        if (auto pointer = ReadPointer(path))
          all.push_back({target, target, *std::move(pointer)});
      }
      if (!recursively || IsOwnName(name)) continue;
      RETURN_IF_ERROR(Fetch(path));
      const Stamp stamp = StampOf(path, Links::kFollow).value_or(Stamp());
      if (stamp.is_directory() &&
          visited.emplace(stamp.device, stamp.inode).second) {
        pending.push_back(path);
      }
    }
  }
  return Restore(all);
}

std::optional<LazyFiles::Found> LazyFiles::Find(std::string path) {
  // A link may lead to a lazy output, as links that stage inputs do.
  constexpr int kMostLinks = 8;
  for (int links = 0; links < kMostLinks; ++links) {
    if (HasComponent(path, "..")) path = ResolveParent(path);
    const bool parent_is_known = directories_.contains(ParentOf(path));
    std::string missing = parent_is_known ? path : TopmostMissing(path);
    if (!MayLeadOn(missing)) break;
    if (!Exists(missing)) {
      if (std::optional<Pointer> pointer =
              ReadPointer(PointerPathFor(missing))) {
        return Found{std::move(missing), std::move(path), *std::move(pointer)};
      }
    }
    const absl::StatusOr<std::string> target = ReadLink(missing);
    if (!target.ok()) break;
    path = CleanPath(JoinPath(JoinPath(ParentOf(missing), *target),
                              PathBelow(path, missing)));
  }
  return std::nullopt;
}

// Whether a link or a pointer may be there.
bool LazyFiles::MayLeadOn(const std::string& path) {
  const std::string parent(ParentOf(path));
  Directory& directory = directories_[parent];
  if (++directory.misses == kMissesBeforeListing &&
      StampOf(parent, Links::kFollow).value_or(Stamp()).size_bytes <=
          kLargestListedDirectoryBytes) {
    if (const auto names = ListDirectory(parent); names.ok()) {
      directory.names.emplace(names->begin(), names->end());
      for (const std::string& name : *names) {
        if (const auto pointed = PointedName(name))
          directory.names->emplace(*pointed);
      }
    }
  }
  return !directory.names || directory.names->contains(NameOf(path));
}

absl::StatusOr<const Placement*> LazyFiles::PlacementFor(const Found& found) {
  if (const auto known = placements_.find(found.path);
      known != placements_.end()) {
    return &known->second;
  }
  const Output output = found.pointer.ToOutput(found.path);
  absl::StatusOr<Placement> placement =
      Place(session_, output, {}, found.path, Placement::Mode::kWhole);
  if (!placement.ok()) return Explain(placement.status(), found);
  // A lazy hit writes no such pointer, but a cloned project could hold one.
  if (IsProtectedPath(NameOf(found.path)) || placement->HasSymlink()) {
    return FailedPrecondition(Quote(PointerPathFor(found.path)),
                              " is not hasrun's; remove it");
  }
  return &placements_.emplace(found.path, *std::move(placement)).first->second;
}

absl::Status LazyFiles::Restore(absl::Span<const Found> found) {
  if (found.empty()) return absl::OkStatus();
  // Steps that run side by side fetch an input once.
  const FetchLock lock(session_, found.front().path);
  std::vector<Placement> placements;
  for (const Found& one : found) {
    if (Exists(one.path)) continue;
    ASSIGN_OR_RETURN(const Placement* placement, PlacementFor(one));
    placements.push_back(*placement);
    placements.back().path = ResolveParent(one.path);
  }
  const absl::Status status =
      RestorePlacements(session_, placements, {}, lock.name).status();
  directories_.clear();
  if (status.ok() || found.size() == 1) return Explain(status, found.front());
  // One at a time, to name the one that fails.
  for (const Found& one : found) RETURN_IF_ERROR(Restore({one}));
  return absl::OkStatus();
}

absl::Status LazyFiles::Explain(const absl::Status& status,
                                const Found& found) {
  if (status.ok() || absl::IsCancelled(status)) return status;
  const std::string shown = Quote(session_.workspace.NameFor(found.path));
  if (!absl::IsDataLoss(status)) {
    return FailedPrecondition(
        shown, " is a lazy output, and can't be fetched: ", status.message());
  }
  if (!found.pointer.uri.empty()) {
    return FailedPrecondition(
        shown, " can't be fetched, since ", status.message(),
        "; run this step again: ", Printable(found.pointer.summary));
  }
  ReportDamagedEntry(
      session_, {.outputs = {{"", found.pointer.kind, found.pointer.digest}}});
  return FailedPrecondition(
      shown,
      " is a lazy output that the cache no longer has; run this step again: ",
      Printable(found.pointer.summary));
}

}  // namespace hasrun
