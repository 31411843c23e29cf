#include "server/index/transaction.h"

#include <algorithm>

namespace hasrun {
namespace {

// What rows take beyond the bytes that are counted exactly.
constexpr uint64_t kMarkerOverheadBytes = 16;
constexpr uint64_t kBlobOverheadBytes = 180;
constexpr uint64_t kEntryOverheadBytes = 350;

uint64_t WholeBlocks(uint64_t size_bytes) {
  constexpr uint64_t kBlockBytes = 4096;
  return (size_bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// A marker's digest or key is listed in its entry's or tree's row too.
uint64_t MarkerBytes(absl::string_view key) {
  return key.size() + sizeof(Digest) + kMarkerOverheadBytes;
}

}  // namespace

const Presence* FindPresence(const BlobRow& row,
                             absl::Span<const std::string> namespaces) {
  for (const std::string& name : namespaces) {
    for (const Presence& presence : row.presences) {
      if (presence.namespace_name == name) return &presence;
    }
  }
  return nullptr;
}

Transaction::Transaction(Database& database, const Database::Use& use,
                         const TotalsRow& totals, absl::Time now,
                         size_t expected_bytes)
    : database_(database),
      usage_before_(totals.usage),
      totals_(totals),
      now_(now),
      batch_(use, expected_bytes) {}

absl::StatusOr<bool> Transaction::Has(const std::string& key) {
  const auto changed = rows_.find(key);
  if (changed != rows_.end()) return changed->second.has_value();
  ASSIGN_OR_RETURN(const auto value, database_.Get(Family::kTables, key));
  return value.has_value();
}

void Transaction::AddMarker(absl::string_view key) {
  batch_.Put(Family::kTables, key, "");
  totals_.usage.index_bytes += MarkerBytes(key);
}

void Transaction::RemoveMarker(absl::string_view key) {
  batch_.Delete(Family::kTables, key);
  totals_.usage.index_bytes -= MarkerBytes(key);
}

void Transaction::ReplaceCounted(const std::string& namespace_name,
                                 const std::string& key,
                                 const std::optional<std::string>& old,
                                 std::optional<std::string> value) {
  const auto size_of = [&](const std::optional<std::string>& row) {
    return row ? key.size() + row->size() + kMarkerOverheadBytes : 0;
  };
  const uint64_t difference = size_of(value) - size_of(old);
  usage_changes_[namespace_name].size_bytes += difference;
  totals_.usage.index_bytes += difference;
  Put(key, std::move(value));
}

void Transaction::PutEntry(const EntryId& id, const NewEntry& entry) {
  batch_.Put(Family::kEntries, Pack(id), Pack(entry.cost, entry.encoded));
  NamespaceUsage& usage = usage_changes_[id.namespace_name];
  ++usage.entries;
  usage.size_bytes += entry.encoded.size();
  ++totals_.usage.entries;
  totals_.usage.index_bytes += entry.encoded.size() + kEntryOverheadBytes;
}

void Transaction::DeleteEntry(const EntryId& id, uint64_t encoded_bytes) {
  batch_.Delete(Family::kEntries, Pack(id));
  NamespaceUsage& usage = usage_changes_[id.namespace_name];
  --usage.entries;
  usage.size_bytes -= encoded_bytes;
  --totals_.usage.entries;
  totals_.usage.index_bytes -= encoded_bytes + kEntryOverheadBytes;
  removal_.entries.push_back(id);
}

absl::Status Transaction::LoadBlobs(absl::Span<const Digest> digests) {
  std::vector<Digest> fresh;
  for (const Digest& digest : digests) {
    if (blobs_.try_emplace(digest).second) fresh.push_back(digest);
  }
  return database_.GetBlobRows(fresh, [&](size_t i, absl::string_view value) {
    return Unpack(value, blobs_.at(fresh[i]).row);
  });
}

const BlobRow& Transaction::blob(const Digest& digest) const {
  return blobs_.at(digest).row;
}

void Transaction::StoreBlob(const NewBlob& blob) {
  LoadedBlob& loaded = blobs_.at(blob.digest);
  BlobRow& row = loaded.row;
  if (!row.presences.empty()) {
    if (!blob.copy_id && row.store == StoredBlob::Store::kIndex) return;
    DropCopy(blob.digest, row);
  }
  loaded.changed = true;
  StoreUsage& usage = totals_.usage;
  ++usage.blobs;
  usage.index_bytes += kBlobOverheadBytes;
  row.packed_bytes = {blob.packed_bytes};
  if (blob.copy_id) {
    row.store = StoredBlob::Store::kBlobStore;
    row.copy_id = *blob.copy_id;
    usage.blob_store_bytes +=
        WholeBlocks(row.Describe(blob.digest).stored_bytes());
  } else {
    row.store = StoredBlob::Store::kIndex;
    row.copy_id = totals_.next_serial++;
    usage.index_bytes += blob.digest.size_bytes();
    batch_.Put(Family::kSmallBlobs, Pack(row.copy_id), blob.bytes);
  }
}

void Transaction::DropCopy(const Digest& digest, const BlobRow& row) {
  StoreUsage& usage = totals_.usage;
  --usage.blobs;
  usage.index_bytes -= kBlobOverheadBytes;
  if (row.store == StoredBlob::Store::kBlobStore) {
    removal_.orphans.push_back(row.Describe(digest));
    usage.blob_store_bytes -=
        WholeBlocks(removal_.orphans.back().stored_bytes());
  } else {
    usage.index_bytes -= digest.size_bytes();
    batch_.Put(Family::kTables, Pack(Table::kDeadBlobs, row.copy_id), "");
  }
}

Presence& Transaction::Present(const std::string& namespace_name,
                               const Digest& digest) {
  LoadedBlob& loaded = blobs_.at(digest);
  loaded.changed = true;
  for (Presence& presence : loaded.row.presences) {
    if (presence.namespace_name == namespace_name) return presence;
  }
  NamespaceUsage& usage = usage_changes_[namespace_name];
  ++usage.blobs;
  usage.size_bytes += digest.size_bytes();
  return loaded.row.presences.emplace_back(Presence{namespace_name});
}

void Transaction::ExtendHold(const std::string& namespace_name,
                             const Digest& digest, const Hold& hold) {
  const Presence* presence = FindPresence(blob(digest), {&namespace_name, 1});
  if (presence == nullptr || presence->held_until < hold.at_least_until) {
    Present(namespace_name, digest).held_until = hold.until;
  }
}

void Transaction::Refer(const std::string& namespace_name, const Digest& digest,
                        absl::Time ends_hold_until) {
  Presence& presence = Present(namespace_name, digest);
  ++presence.references;
  if (presence.held_until <= ends_hold_until)
    presence.held_until = absl::UnixEpoch();
}

bool Transaction::ReferAsTree(const std::string& namespace_name,
                              const Digest& tree, absl::Time ends_hold_until) {
  Refer(namespace_name, tree, ends_hold_until);
  return Present(namespace_name, tree).tree_references++ == 0;
}

void Transaction::Release(const std::string& namespace_name,
                          const Digest& digest, absl::Time hold_until) {
  // Only in a damaged index, which must still let go of the entry.
  if (FindPresence(blob(digest), {&namespace_name, 1}) == nullptr) return;
  Presence& presence = Present(namespace_name, digest);
  --presence.references;
  if (hold_until <= std::max(presence.held_until, now_)) return;
  presence.held_until = hold_until;
  if (presence.references == 0) removal_.lingering_bytes += digest.size_bytes();
}

bool Transaction::ReleaseAsTree(const std::string& namespace_name,
                                const Digest& tree, absl::Time hold_until) {
  Release(namespace_name, tree, hold_until);
  return FindPresence(blob(tree), {&namespace_name, 1}) == nullptr ||
         --Present(namespace_name, tree).tree_references == 0;
}

void Transaction::Review(const Digest& digest) {
  LoadedBlob& loaded = blobs_.at(digest);
  for (const Presence& presence : loaded.row.presences) {
    loaded.changed |= presence.references == 0 && presence.held_until <= now_;
  }
}

void Transaction::EndHolds(const Digest& digest) {
  for (Presence& presence : blobs_.at(digest).row.presences) {
    presence.held_until = absl::UnixEpoch();
  }
  Review(digest);
}

void Transaction::CommitBlob(const Digest& digest, BlobRow& row, Holds& holds) {
  for (auto* presence = row.presences.begin();
       presence != row.presences.end();) {
    if (presence->references == 0 && presence->held_until <= now_) {
      NamespaceUsage& usage = usage_changes_[presence->namespace_name];
      --usage.blobs;
      usage.size_bytes -= digest.size_bytes();
      presence = row.presences.erase(presence);
      continue;
    }
    if (presence->references == 0) {
      holds[presence->held_until].push_back(digest);
    }
    ++presence;
  }
  if (!row.presences.empty()) {
    batch_.SetBlobRow(digest, Pack(row));
    return;
  }
  batch_.SetBlobRow(digest, "");
  DropCopy(digest, row);
  ++removal_.blobs;
  removal_.blob_bytes += digest.size_bytes();
}

absl::Status Transaction::CommitUsage() {
  for (const auto& [name, change] : usage_changes_) {
    const std::string key = Pack(Table::kUsage, name);
    ASSIGN_OR_RETURN(auto usage, Get<NamespaceUsage>(key));
    usage.entries += change.entries;
    usage.blobs += change.blobs;
    usage.size_bytes += change.size_bytes;
    removal_.namespace_bytes -= change.size_bytes;
    if (usage.entries == 0 && usage.blobs == 0 && usage.size_bytes == 0) {
      Delete(key);
    } else {
      Put(key, Pack(usage));
    }
  }
  return absl::OkStatus();
}

absl::Status Transaction::Commit() {
  std::vector<std::pair<Digest, BlobRow*>> changed;
  for (auto& [digest, loaded] : blobs_) {
    if (loaded.changed) changed.emplace_back(digest, &loaded.row);
  }
  // RocksDB inserts ascending keys faster.
  std::sort(changed.begin(), changed.end());
  Holds holds;
  for (const auto& [digest, row] : changed) CommitBlob(digest, *row, holds);
  for (const auto& [end, digests] : holds) {
    Put(Pack(Table::kHolds, end, totals_.next_serial++), Pack(digests));
  }
  RETURN_IF_ERROR(CommitUsage());
  removal_.store_bytes =
      usage_before_.total_bytes() - totals_.usage.total_bytes();
  for (const auto& [key, value] : rows_) {
    if (value) {
      batch_.Put(Family::kTables, key, *value);
    } else {
      batch_.Delete(Family::kTables, key);
    }
  }
  if (batch_.empty()) return absl::OkStatus();
  batch_.Put(Family::kTables, Pack(Table::kTotals), Pack(totals_));
  return batch_.Write();
}

}  // namespace hasrun
