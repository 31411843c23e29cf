#include "server/index/trees.h"

#include <algorithm>

#include "common/limits.h"

namespace hasrun {
namespace {

std::string SliceKey(const std::string& namespace_name, const Digest& tree,
                     uint64_t number) {
  return Pack(Table::kSlices, namespace_name, tree, number);
}

std::string SliceKey(const std::string& namespace_name, const Slice& slice) {
  return SliceKey(namespace_name, slice.tree->tree, slice.number);
}

void ReferToChildren(Transaction& change, const std::string& namespace_name,
                     const Slice& slice, absl::Time ends_holds_until) {
  for (const Digest& child : slice.children()) {
    change.Refer(namespace_name, child, ends_holds_until);
    change.AddMarker(
        Pack(Table::kParents, child, namespace_name, slice.tree->tree));
  }
}

absl::Status ReleaseChildren(Transaction& change,
                             const std::string& namespace_name,
                             const Digest& tree, const SliceRow& row) {
  RETURN_IF_ERROR(change.LoadBlobs(row.children));
  for (const Digest& child : row.children) {
    change.Release(namespace_name, child, row.hold_until);
    change.RemoveMarker(Pack(Table::kParents, child, namespace_name, tree));
  }
  return absl::OkStatus();
}

absl::Status ReleaseSlice(Transaction& change, const std::string& key) {
  Table table = Table::kSlices;
  std::string namespace_name;
  Digest tree;
  RETURN_IF_ERROR(Unpack(key, table, namespace_name, tree));
  ASSIGN_OR_RETURN(const auto row, change.Get<SliceRow>(key));
  change.Delete(key);
  return ReleaseChildren(change, namespace_name, tree, row);
}

}  // namespace

absl::Span<const Digest> Slice::children() const {
  return absl::MakeConstSpan(tree->children)
      .subspan(number * kSliceChildren, kSliceChildren);
}

std::vector<Slice> SlicesOf(absl::Span<const TreeChildren> trees) {
  std::vector<Slice> slices;
  for (const TreeChildren& tree : trees) {
    for (uint64_t i = 0; i * kSliceChildren < tree.children.size(); ++i) {
      slices.push_back({&tree, i});
    }
  }
  return slices;
}

absl::StatusOr<bool> IsReferred(Transaction& change,
                                const std::string& namespace_name,
                                const Slice& slice) {
  const Digest& tree = slice.tree->tree;
  RETURN_IF_ERROR(change.LoadBlobs({&tree, 1}));
  const Presence* presence =
      FindPresence(change.blob(tree), {&namespace_name, 1});
  if (presence != nullptr && presence->tree_references > 0) return true;
  return change.Has(SliceKey(namespace_name, slice));
}

void ReferAhead(Transaction& change, const std::string& namespace_name,
                const Slice& slice, const NewEntry& entry) {
  ReferToChildren(change, namespace_name, slice, entry.ends_holds_until);
  // If the entry never comes, the holds that this ends are back.
  const absl::Time hold_until =
      std::min(entry.ends_holds_until, entry.created + absl::Hours(24));
  change.Put(SliceKey(namespace_name, slice),
             Pack(hold_until, slice.children()));
}

absl::Status ReferToTree(Transaction& change, const std::string& namespace_name,
                         const TreeChildren& tree,
                         absl::Time ends_holds_until) {
  if (!change.ReferAsTree(namespace_name, tree.tree, ends_holds_until)) {
    return absl::OkStatus();
  }
  for (const Slice& slice : SlicesOf({&tree, 1})) {
    const std::string key = SliceKey(namespace_name, slice);
    ASSIGN_OR_RETURN(const bool referred, change.Has(key));
    if (referred) {
      change.Delete(key);
      continue;
    }
    RETURN_IF_ERROR(change.LoadBlobs(slice.children()));
    ReferToChildren(change, namespace_name, slice, ends_holds_until);
  }
  change.Put(Pack(Table::kChildren, namespace_name, tree.tree),
             Pack(tree.children));
  return absl::OkStatus();
}

absl::Status ReleaseTree(Transaction& change, const std::string& namespace_name,
                         const Digest& tree, absl::Time hold_until) {
  if (!change.ReleaseAsTree(namespace_name, tree, hold_until)) {
    return absl::OkStatus();
  }
  const std::string key = Pack(Table::kChildren, namespace_name, tree);
  ASSIGN_OR_RETURN(auto children, change.Get<std::vector<Digest>>(key));
  change.Delete(key);
  if (change.loaded_blobs() + children.size() <= kSliceChildren) {
    return ReleaseChildren(change, namespace_name, tree,
                           {hold_until, std::move(children)});
  }
  const TreeChildren whole{tree, std::move(children)};
  for (const Slice& slice : SlicesOf({&whole, 1})) {
    change.Put(
        change.slices_left().emplace_back(SliceKey(namespace_name, slice)),
        Pack(hold_until, slice.children()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FindSlices(Database& database) {
  const std::string table = Pack(Table::kSlices);
  std::vector<std::string> keys;
  size_t size_bytes = 0;
  RETURN_IF_ERROR(
      database.Scan(Family::kTables, table, "",
                    [&](absl::string_view key, absl::string_view value) {
                      keys.push_back(absl::StrCat(table, key));
                      size_bytes += value.size();
                      return size_bytes < kSliceChildren * sizeof(Digest);
                    }));
  return keys;
}

absl::Status ReleaseSlices(Transaction& change,
                           std::vector<std::string>& keys) {
  for (; !keys.empty() && change.loaded_blobs() < kSliceChildren;
       keys.pop_back()) {
    RETURN_IF_ERROR(ReleaseSlice(change, keys.back()));
  }
  return absl::OkStatus();
}

absl::Status ReleaseSliceWith(Transaction& change,
                              const std::string& namespace_name,
                              const Digest& tree, const Digest& child) {
  for (uint64_t i = 0; i * kSliceChildren < limits::kTreeNodes; ++i) {
    // A tree spells out the digest of each child.
    if (i * kSliceChildren * sizeof(Digest) > tree.size_bytes()) break;
    const std::string key = SliceKey(namespace_name, tree, i);
    ASSIGN_OR_RETURN(const auto row, change.Get<SliceRow>(key));
    if (std::ranges::count(row.children, child) > 0) {
      return ReleaseSlice(change, key);
    }
  }
  return absl::OkStatus();
}

}  // namespace hasrun
