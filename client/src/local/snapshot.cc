#include "client/src/local/snapshot.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/src/base/paths.h"
#include "client/src/config/workspace.h"
#include "client/src/local/pointer.h"
#include "common/encoding.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

const char* DescribeSpecial(const Stamp& stamp) {
  if (S_ISFIFO(stamp.mode)) return "a FIFO";
  return S_ISSOCK(stamp.mode) ? "a socket" : "a device";
}

class Walker {
 public:
  Walker(const Snapshot::Options& options, Snapshot& snapshot)
      : options_(options), snapshot_(snapshot) {}

  // `real` is its path without links before the last name, if that is known.
  absl::Status Visit(std::string relative, std::string real) {
    std::string path = JoinPath(snapshot_.root, relative);
    ASSIGN_OR_RETURN(Stamp stamp, StampOf(path, Links::kKeep));
    std::string target;
    if (stamp.is_symlink()) {
      real.clear();
      ASSIGN_OR_RETURN(target, ReadLink(path));
      RETURN_IF_ERROR(Follow(path, relative, target, stamp));
    }
    const bool dangling =
        stamp.is_symlink() && options_.links == Links::kFollow;
    if (options_.see_lazy && (!stamp.exists() || dangling)) {
      ASSIGN_OR_RETURN(const std::vector<TreeNode> lazy,
                       options_.see_lazy(path));
      if (!lazy.empty()) {
        if (dangling) NoteLink(relative, target);
        AddLazy(relative, lazy);
        return absl::OkStatus();
      }
    }
    if (!stamp.exists() || (relative.empty() && stamp.is_symlink() &&
                            options_.links == Links::kFollow)) {
      return absl::NotFoundError(absl::StrCat(Quote(path), " doesn't exist"));
    }
    if (!stamp.is_file() && !stamp.is_directory() && !stamp.is_symlink()) {
      return InvalidArgument(Quote(path), " is ", DescribeSpecial(stamp),
                             ", which can't be cached; remove it, or name the "
                             "files beside it instead");
    }
    if (snapshot_.nodes.size() > options_.most_nodes) {
      return InvalidArgument(Quote(snapshot_.root), " is past the limit of ",
                             options_.most_nodes, " files and directories");
    }
    snapshot_.nodes.push_back({relative,
                               KindOf(stamp),
                               {},
                               stamp.is_symlink() ? std::move(target) : ""});
    if (stamp.is_directory())
      return VisitDirectory(path, relative, std::move(real), stamp);
    snapshot_.files.push_back({std::move(path), stamp});
    return absl::OkStatus();
  }

 private:
  absl::Status Follow(const std::string& path, const std::string& relative,
                      const std::string& target, Stamp& stamp) {
    if (options_.links == Links::kKeep) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Stamp behind, StampOf(path, Links::kFollow));
    const bool leads_back =
        std::any_of(above_.begin(), above_.end(),
                    [&](const Stamp& open) { return open.IsSameFile(behind); });
    if (!behind.exists() || leads_back) return absl::OkStatus();
    stamp = behind;
    NoteLink(relative, target);
    return absl::OkStatus();
  }

  void NoteLink(const std::string& relative, const std::string& target) {
    if (relative.empty()) return;
    AppendString(relative, snapshot_.followed_links);
    AppendString(target, snapshot_.followed_links);
  }

  void AddLazy(const std::string& relative, absl::Span<const TreeNode> nodes) {
    snapshot_.has_lazy = true;
    for (const TreeNode& node : nodes) {
      if (!options_.skipped_name.empty() &&
          HasComponent(node.path, options_.skipped_name))
        continue;
      const std::string path = JoinPath(relative, node.path);
      snapshot_.nodes.push_back({path, node.kind});
      if (node.is_file())
        snapshot_.files.push_back(
            LazyFile(JoinPath(snapshot_.root, path), node));
    }
  }

  // Each pointer's name gives way to the name that it stands for.
  static void SeeThroughPointers(const std::string& directory,
                                 std::vector<std::string>& names) {
    bool changed = false;
    for (std::string& name : names) {
      const auto pointed = PointedName(name);
      if (!pointed || !ReadPointer(JoinPath(directory, name))) continue;
      name = std::string(*pointed);
      changed = true;
    }
    if (!changed) return;
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
  }

  absl::Status VisitDirectory(const std::string& path,
                              const std::string& relative, std::string real,
                              const Stamp& stamp) {
    ASSIGN_OR_RETURN(std::vector<std::string> names, ListDirectory(path));
    if (options_.see_lazy) SeeThroughPointers(path, names);
    const auto skipped = options_.skipped_paths;
    if (skipped_.empty()) skipped_.insert(skipped.begin(), skipped.end());
    if (real.empty() && !skipped.empty()) real = RealPath(path).value_or(path);
    above_.push_back(stamp);
    for (const std::string& name : names) {
      std::string inner = real.empty() ? "" : JoinPath(real, name);
      if (IsOwnName(name) || name == options_.skipped_name ||
          skipped_.contains(inner)) {
        continue;
      }
      RETURN_IF_ERROR(Visit(JoinPath(relative, name), std::move(inner)));
    }
    above_.pop_back();
    return absl::OkStatus();
  }

  const Snapshot::Options& options_;
  Snapshot& snapshot_;
  std::vector<Stamp> above_;
  // Filled at the first directory.
  absl::flat_hash_set<absl::string_view> skipped_;
};

}  // namespace

void IdentifyTogether(absl::Span<Snapshot* const> snapshots,
                      absl::FunctionRef<void(absl::Span<LocalFile>)> identify) {
  if (snapshots.size() == 1)
    return identify(absl::MakeSpan(snapshots[0]->files));
  std::vector<LocalFile> all;
  for (Snapshot* snapshot : snapshots) {
    for (LocalFile& file : snapshot->files) all.push_back(std::move(file));
  }
  identify(absl::MakeSpan(all));
  auto next = all.begin();
  for (Snapshot* snapshot : snapshots) {
    for (LocalFile& file : snapshot->files) file = std::move(*next++);
  }
}

LocalFile LazyFile(std::string path, const TreeNode& node) {
  const uint64_t mode = node.kind == TreeNode::Kind::kDirectory ? S_IFDIR | 0755
                        : node.kind == TreeNode::Kind::kFile    ? S_IFREG | 0644
                                                             : S_IFREG | 0755;
  return {.path = std::move(path),
          .stamp = {.size_bytes = node.digest.size_bytes(), .mode = mode},
          .digest = node.digest,
          .lazy = true};
}

TreeNode::Kind KindOf(const Stamp& stamp) {
  if (stamp.is_directory()) return TreeNode::Kind::kDirectory;
  if (stamp.is_symlink()) return TreeNode::Kind::kSymlink;
  return stamp.is_executable() ? TreeNode::Kind::kExecutable
                               : TreeNode::Kind::kFile;
}

absl::StatusOr<Snapshot> Snapshot::Take(const std::string& root,
                                        const Options& options) {
  Snapshot snapshot{root};
  RETURN_IF_ERROR(Walker(options, snapshot).Visit("", ""));
  return snapshot;
}

absl::StatusOr<Output> Snapshot::ToOutput(std::string& blob) const {
  for (const LocalFile& file : files) RETURN_IF_ERROR(file.status);
  const TreeNode& top = nodes.front();
  if (top.is_file()) {
    return Output{"",
                  top.kind == TreeNode::Kind::kFile ? Output::Kind::kFile
                                                    : Output::Kind::kExecutable,
                  files.front().digest};
  }
  if (top.kind == TreeNode::Kind::kSymlink) {
    blob = top.target;
    return Output{"", Output::Kind::kSymlink, Digest::Of(blob)};
  }
  std::vector<TreeNode> below(nodes.begin() + 1, nodes.end());
  auto file = files.begin();
  for (TreeNode& node : below) {
    if (node.is_file()) node.digest = file->digest;
    if (node.kind != TreeNode::Kind::kDirectory) ++file;
  }
  const absl::StatusOr<Tree> tree = Tree::Create(std::move(below));
  RETURN_IF_ERROR(Annotate(tree.status(), Quote(root)));
  blob = tree->Encode();
  return Output{"", Output::Kind::kTree, Digest::Of(blob)};
}

}  // namespace hasrun
