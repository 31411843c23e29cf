#include "server/index/entry_changes.h"

#include <algorithm>
#include <set>

#include "common/limits.h"

namespace hasrun {
namespace {

absl::Status FindMissing(Transaction& change, const Scope& scope,
                         absl::Span<const Digest> digests,
                         std::vector<Digest>& missing) {
  RETURN_IF_ERROR(change.LoadBlobs(digests));
  for (const Digest& digest : digests) {
    if (FindPresence(change.blob(digest), scope.readable) == nullptr) {
      missing.push_back(digest);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Digest>> FindMissing(Transaction& change,
                                                const Scope& scope,
                                                const NewEntry& entry) {
  std::vector<Digest> missing;
  RETURN_IF_ERROR(FindMissing(change, scope, entry.blobs, missing));
  for (const TreeChildren& tree : entry.trees) {
    RETURN_IF_ERROR(FindMissing(change, scope, {&tree.tree, 1}, missing));
  }
  for (const Slice& slice : SlicesOf(entry.trees)) {
    ASSIGN_OR_RETURN(const bool referred,
                     IsReferred(change, scope.home, slice));
    if (referred) continue;
    RETURN_IF_ERROR(FindMissing(change, scope, slice.children(), missing));
  }
  std::sort(missing.begin(), missing.end());
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  return missing;
}

// The row of the entry that stays in place of `entry`, if there is one.
absl::StatusOr<std::optional<std::string>> FindFirst(Transaction& change,
                                                     const EntryId& id,
                                                     const NewEntry& entry) {
  if (std::ranges::count(entry.replaces, entry.fingerprint) > 0) {
    return std::nullopt;
  }
  return change.database().Get(Family::kEntries, Pack(id));
}

// A blob may be both a tree and a plain blob of one entry.
std::set<Digest> Needed(const LinksRow& links) {
  std::set<Digest> needed(links.blobs.begin(), links.blobs.end());
  needed.insert(links.trees.begin(), links.trees.end());
  return needed;
}

// `published` is unset when an entry leaves the list.
absl::Status CountWatch(Transaction& change, const EntryId& id,
                        const Watch& watch,
                        std::optional<absl::Time> published) {
  const std::string key = Pack(Table::kWatchLists, id.namespace_name, watch);
  ASSIGN_OR_RETURN(auto row, change.Get<WatchListRow>(key));
  if (published) {
    change.Put(key, Pack(WatchListRow{row.entries + 1, *published}));
  } else if (--row.entries > 0) {
    change.Put(key, Pack(row));
  } else {
    change.Delete(key);
  }
  return absl::OkStatus();
}

absl::Status RemoveEntry(Transaction& change, const EntryId& id,
                         absl::Time hold_until) {
  ASSIGN_OR_RETURN(auto row, change.Get<StatsRow>(Pack(Table::kStats, id)));
  if (!row.stored) return absl::OkStatus();
  const std::string links_key = Pack(Table::kLinks, id);
  ASSIGN_OR_RETURN(const auto links, change.Get<LinksRow>(links_key));
  RETURN_IF_ERROR(change.LoadBlobs(links.blobs));
  RETURN_IF_ERROR(change.LoadBlobs(links.trees));
  for (const Digest& blob : links.blobs) {
    change.Release(id.namespace_name, blob, hold_until);
  }
  for (const Digest& tree : links.trees) {
    RETURN_IF_ERROR(ReleaseTree(change, id.namespace_name, tree, hold_until));
  }
  for (const Digest& digest : Needed(links)) {
    change.RemoveMarker(Pack(Table::kNeededBy, digest, id));
  }
  for (const EntryKey& key : links.keys) {
    change.RemoveMarker(KeyRowKey(id, key));
  }
  for (const Watch& watch : links.watches) {
    RETURN_IF_ERROR(CountWatch(change, id, watch, std::nullopt));
  }
  change.RemoveMarker(NewestKey(id, row.stats.created));
  change.Delete(links_key);
  change.DeleteEntry(id, links.encoded_bytes);
  row.stored = false;
  PutStats(change, id, row);
  return absl::OkStatus();
}

absl::Status InsertEntry(Transaction& change, const EntryId& id,
                         const NewEntry& entry) {
  LinksRow links{.blobs = entry.blobs,
                 .keys = entry.keys,
                 .encoded_bytes = entry.encoded.size()};
  for (const Digest& blob : entry.blobs) {
    change.Refer(id.namespace_name, blob, entry.ends_holds_until);
  }
  for (const TreeChildren& tree : entry.trees) {
    RETURN_IF_ERROR(
        ReferToTree(change, id.namespace_name, tree, entry.ends_holds_until));
    links.trees.push_back(tree.tree);
  }
  for (const Digest& digest : Needed(links)) {
    change.AddMarker(Pack(Table::kNeededBy, digest, id));
  }
  for (const EntryKey& key : entry.keys) {
    change.AddMarker(KeyRowKey(id, key));
    if (key.role == EntryKey::Role::kWatch && !entry.watch_list.empty()) {
      links.watches.push_back({key.value, entry.watch_list});
      RETURN_IF_ERROR(
          CountWatch(change, id, links.watches.back(), entry.created));
    }
  }
  change.AddMarker(NewestKey(id, entry.created));
  change.Put(Pack(Table::kLinks, id), Pack(links));
  change.PutEntry(id, entry);
  ASSIGN_OR_RETURN(const auto old,
                   change.Get<StatsRow>(Pack(Table::kStats, id)));
  PutStats(change, id,
           {.stored = true,
            .stats = {.created = entry.created,
                      .cost = entry.cost,
                      .size_bytes = entry.size_bytes,
                      .last_used = entry.created,
                      .pinned = old.stats.pinned,
                      .names = old.stats.names}});
  return absl::OkStatus();
}

// Gives the stored entry `id` the watch keys and the list of `late`.
absl::Status AddWatches(Transaction& change, const EntryId& id,
                        const NewEntry& late) {
  const std::string links_key = Pack(Table::kLinks, id);
  ASSIGN_OR_RETURN(auto links, change.Get<LinksRow>(links_key));
  std::set<Watch> watches(links.watches.begin(), links.watches.end());
  std::set<EntryKey> keys(links.keys.begin(), links.keys.end());
  const size_t watches_before = watches.size();
  for (const EntryKey& key : late.keys) {
    // Past the limit a publisher only loses its own way to the entry.
    if (watches.size() >= limits::kEntryKeys) break;
    const Watch watch{key.value, late.watch_list};
    if (key.role != EntryKey::Role::kWatch || !watches.insert(watch).second) {
      continue;
    }
    links.watches.push_back(watch);
    RETURN_IF_ERROR(CountWatch(change, id, watch, late.created));
    if (keys.insert(key).second) {
      links.keys.push_back(key);
      change.AddMarker(KeyRowKey(id, key));
    }
  }
  if (watches.size() == watches_before) return absl::OkStatus();
  if (!Needed(links).contains(late.watch_list)) {
    links.blobs.push_back(late.watch_list);
    change.Refer(id.namespace_name, late.watch_list, late.ends_holds_until);
    change.AddMarker(Pack(Table::kNeededBy, late.watch_list, id));
  }
  change.Put(links_key, Pack(links));
  return absl::OkStatus();
}

// Adds the entries that refer to `digest` itself. With a namespace, only those
// in it that take the blob as a tree.
absl::Status FindReferrers(Transaction& change, const Digest& digest,
                           const std::optional<std::string>& tree_in,
                           std::set<EntryId>& found) {
  return change.database().Scan(
      Family::kTables, Pack(Table::kNeededBy, digest), "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        EntryId id;
        RETURN_IF_ERROR(Unpack(key, id));
        if (tree_in) {
          if (id.namespace_name != *tree_in) return true;
          ASSIGN_OR_RETURN(const auto links,
                           change.Get<LinksRow>(Pack(Table::kLinks, id)));
          if (std::ranges::count(links.trees, digest) == 0) return true;
        }
        found.insert(id);
        return true;
      });
}

}  // namespace

void PutStats(Transaction& change, const EntryId& id, const StatsRow& row) {
  if (row.stored || row.stats.pinned || row.stats.names > 0) {
    change.Put(Pack(Table::kStats, id), Pack(row));
  } else {
    change.Delete(Pack(Table::kStats, id));
  }
}

absl::StatusOr<AddEntryResult> AddEntry(Transaction& change, const Scope& scope,
                                        const NewEntry& entry) {
  const EntryId id{scope.home, entry.fingerprint, entry.space};
  AddEntryResult result;
  ASSIGN_OR_RETURN(const auto first, FindFirst(change, id, entry));
  if (!first) {
    ASSIGN_OR_RETURN(result.missing, FindMissing(change, scope, entry));
  } else if (!entry.watch_list.empty()) {
    RETURN_IF_ERROR(
        FindMissing(change, scope, {&entry.watch_list, 1}, result.missing));
  }
  if (!result.missing.empty()) return result;

  for (const Fingerprint& fingerprint : entry.replaces) {
    const EntryId old{scope.home, fingerprint, entry.space};
    ASSIGN_OR_RETURN(const auto row,
                     change.Get<StatsRow>(Pack(Table::kStats, old)));
    RETURN_IF_ERROR(
        RemoveEntry(change, old,
                    std::max(entry.hold_replaced_until, row.stats.kept_until)));
  }
  if (!first) {
    RETURN_IF_ERROR(InsertEntry(change, id, entry));
    return result;
  }
  absl::Duration cost;
  RETURN_IF_ERROR(Unpack(*first, cost, result.existing.emplace()));
  if (!entry.watch_list.empty()) RETURN_IF_ERROR(AddWatches(change, id, entry));
  return result;
}

absl::StatusOr<std::vector<Digest>> PrepareEntry(Transaction& change,
                                                 const Scope& scope,
                                                 const NewEntry& entry,
                                                 std::vector<Slice>& slices) {
  ASSIGN_OR_RETURN(
      const auto first,
      FindFirst(change, {scope.home, entry.fingerprint, entry.space}, entry));
  if (first) slices.clear();
  std::vector<Digest> missing;
  for (; !slices.empty() && change.loaded_blobs() < kSliceChildren;
       slices.pop_back()) {
    const Slice& slice = slices.back();
    ASSIGN_OR_RETURN(const bool referred,
                     IsReferred(change, scope.home, slice));
    if (referred) continue;
    RETURN_IF_ERROR(FindMissing(change, scope, slice.children(), missing));
    if (!missing.empty()) break;
    ReferAhead(change, scope.home, slice, entry);
  }
  return missing;
}

absl::Status RemoveEntries(Transaction& change,
                           absl::Span<const LeavingEntry> entries,
                           Index::Removing which, absl::Time now) {
  for (const auto& [id, hold_until] : entries) {
    ASSIGN_OR_RETURN(auto row, change.Get<StatsRow>(Pack(Table::kStats, id)));
    if (which == Index::Removing::kUnprotected && row.stats.IsProtected(now)) {
      continue;
    }
    if (row.stats.pinned) {
      row.stats.pinned = false;
      PutStats(change, id, row);
    }
    RETURN_IF_ERROR(RemoveEntry(change, id, hold_until));
  }
  return absl::OkStatus();
}

absl::Status RecordConflict(Transaction& change, const EntryId& id) {
  ASSIGN_OR_RETURN(auto row, change.Get<StatsRow>(Pack(Table::kStats, id)));
  if (!row.stored) return absl::OkStatus();
  if (row.stats.conflicts++ == 0) {
    const std::string links_key = Pack(Table::kLinks, id);
    ASSIGN_OR_RETURN(auto links, change.Get<LinksRow>(links_key));
    links.keys.push_back(kConflictKey);
    change.Put(links_key, Pack(links));
    change.AddMarker(KeyRowKey(id, kConflictKey));
  }
  PutStats(change, id, row);
  return absl::OkStatus();
}

absl::Status WithdrawBlob(Transaction& change, const StoredBlob& blob) {
  RETURN_IF_ERROR(change.LoadBlobs({&blob.digest, 1}));
  const BlobRow& row = change.blob(blob.digest);
  if (row.presences.empty() || blob != row.Describe(blob.digest)) {
    return absl::OkStatus();
  }
  std::set<EntryId> entries;
  std::vector<std::pair<std::string, Digest>> parents;
  RETURN_IF_ERROR(FindReferrers(change, blob.digest, std::nullopt, entries));
  RETURN_IF_ERROR(change.database().Scan(
      Family::kTables, Pack(Table::kParents, blob.digest), "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        auto& [namespace_name, tree] = parents.emplace_back();
        RETURN_IF_ERROR(Unpack(key, namespace_name, tree));
        RETURN_IF_ERROR(FindReferrers(change, tree, namespace_name, entries));
        return true;
      }));
  for (const EntryId& id : entries) {
    RETURN_IF_ERROR(RemoveEntry(change, id, absl::UnixEpoch()));
  }
  for (const auto& [namespace_name, tree] : parents) {
    RETURN_IF_ERROR(
        ReleaseSliceWith(change, namespace_name, tree, blob.digest));
  }
  change.EndHolds(blob.digest);
  return absl::OkStatus();
}

}  // namespace hasrun
