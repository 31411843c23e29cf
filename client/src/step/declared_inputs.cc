#include "client/src/step/declared_inputs.h"

#include <algorithm>
#include <array>
#include <utility>

#include "client/src/base/paths.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

absl::Status Changed(absl::string_view name, absl::string_view below) {
  return absl::AbortedError(absl::StrCat(
      "the input ", Quote(JoinPath(name, below)), " changed during the run"));
}

}  // namespace

std::string DescribeContent(Output::Kind kind, const Digest& digest) {
  constexpr std::array kWords = {"file ", "executable ", "tree ", "symlink "};
  return kWords[static_cast<size_t>(kind)] + digest.ToString();
}

absl::StatusOr<DeclaredInputs> DeclaredInputs::Read(
    Session& session, std::vector<Input> inputs,
    std::vector<std::string> skipped_paths) {
  DeclaredInputs read;
  LazyFiles lazy(session);
  read.skipped_paths_ = std::move(skipped_paths);
  std::vector<Snapshot*> snapshots;
  read.items_.reserve(inputs.size());
  for (Input& input : inputs) {
    absl::StatusOr<Snapshot> snapshot = read.Walk(input, lazy);
    if (absl::IsNotFound(snapshot.status())) {
      return InvalidArgument("the ", input.kind, " ", Quote(input.name),
                             " doesn't exist; check its path, or run the step "
                             "that makes it first");
    }
    RETURN_IF_ERROR(Annotate(snapshot.status(), "the ", input.kind, " ",
                             Quote(input.name)));
    read.items_.push_back({std::move(input), *std::move(snapshot)});
    snapshots.push_back(&read.items_.back().snapshot);
  }
  IdentifyTogether(snapshots, [&](absl::Span<LocalFile> files) {
    session.digests.Identify(files);
  });
  for (Item& item : read.items_) {
    std::string tree;
    absl::StatusOr<Output> content = item.snapshot.ToOutput(tree);
    RETURN_IF_ERROR(Annotate(content.status(), "the ", item.input.kind, " ",
                             Quote(item.input.name), " can't be read"));
    item.content = *std::move(content);
  }
  return read;
}

void DeclaredInputs::AddTo(Recipe& recipe) const {
  for (const Item& item : items_) {
    std::string value = DescribeContent(item.content.kind, item.content.digest);
    // A step may copy the links rather than read through them.
    if (const std::string& links = item.snapshot.followed_links;
        !links.empty()) {
      absl::StrAppend(&value, " links ", Hash::Of(links).ToString());
    }
    recipe.Add(item.input.kind, item.input.name, value);
  }
}

std::vector<Digest> DeclaredInputs::Digests() const {
  std::vector<Digest> digests;
  for (const Item& item : items_) {
    if (item.input.kind == "input") digests.push_back(item.content.digest);
  }
  for (const Item& item : items_) {
    if (item.content.kind != Output::Kind::kTree) continue;
    for (const LocalFile& file : item.snapshot.files)
      digests.push_back(file.digest);
  }
  return digests;
}

absl::StatusOr<bool> DeclaredInputs::FetchLazy(Session& session) const {
  bool any = false;
  for (const auto& [input, snapshot, content] : items_) {
    LazyFiles lazy(session);
    RETURN_IF_ERROR(lazy.Fetch(input.path));
    if (snapshot.has_lazy) RETURN_IF_ERROR(lazy.FetchInside(input.path, true));
    any |= snapshot.has_lazy;
  }
  return any;
}

absl::Status DeclaredInputs::CheckUnchanged(Session& session) const {
  LazyFiles lazy(session);
  for (const Item& item : items_) {
    const Snapshot& before = item.snapshot;
    const absl::StatusOr<Snapshot> now = Walk(item.input, lazy);
    if (!now.ok() || now->followed_links != before.followed_links) {
      return Changed(item.input.name, "");
    }
    const auto [old_node, new_node] =
        std::mismatch(before.nodes.begin(), before.nodes.end(),
                      now->nodes.begin(), now->nodes.end());
    if (old_node != before.nodes.end() &&
        (new_node == now->nodes.end() ||
         TreeOrder(old_node->path, new_node->path))) {
      return Changed(item.input.name, old_node->path);
    }
    if (new_node != now->nodes.end())
      return Changed(item.input.name, new_node->path);
    for (size_t i = 0; i < before.files.size(); ++i) {
      if (HasChanged(session, before.files[i], now->files[i].stamp)) {
        return Changed(item.input.name,
                       PathBelow(before.files[i].path, before.root));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Snapshot> DeclaredInputs::Walk(const Input& input,
                                              LazyFiles& lazy) const {
  // Python writes its caches beside the sources, and they differ by path.
  return Snapshot::Take(input.path,
                        {Links::kFollow, skipped_paths_, "__pycache__",
                         limits::kTreeNodes, lazy.AsSeer()});
}

bool HasChanged(Session& session, const LocalFile& file, const Stamp& now) {
  if (!now.DiffersAtMostInChangeTime(file.stamp)) return true;
  if (file.settled && now == file.stamp) return false;
  LocalFile again{file.path, now};
  session.digests.Identify({&again, 1});
  return !again.status.ok() || again.digest != file.digest;
}

}  // namespace hasrun
