#include "server/index/rocks_reader.h"

#include <algorithm>

#include "server/index/transaction.h"

namespace hasrun {
namespace {

using More = absl::StatusOr<bool>;

// The first key after `key`.
std::string After(absl::string_view key) {
  return absl::StrCat(key, absl::string_view("\0", 1));
}

// A cursor is an entry's place in the order, which ends with its fingerprint,
// and then one byte for the position of its namespace in the query.
absl::StatusOr<std::vector<std::string>> NextCursors(Database& database,
                                                     const EntryQuery& query,
                                                     absl::string_view after,
                                                     size_t count) {
  std::vector<std::string> cursors;
  const bool in_entries = !query.key && query.first_fingerprint;
  std::string from(after.substr(0, after.size() - 1));
  if (after.empty() && query.first_fingerprint) {
    from = Pack(*query.first_fingerprint);
  }
  for (size_t i = 0; i < query.namespaces.size(); ++i) {
    const std::string& name = query.namespaces[i];
    const std::string prefix =
        query.key    ? Pack(Table::kKeys, name, query.space, *query.key)
        : in_entries ? Pack(name, query.space)
                     : Pack(Table::kNewest, name, query.space);
    const size_t full = cursors.size() + count;
    RETURN_IF_ERROR(database.Scan(
        in_entries ? Family::kEntries : Family::kTables, prefix, from,
        [&](absl::string_view place, absl::string_view) -> More {
          std::string cursor = std::string(place) + static_cast<char>(i);
          if (cursor > after) cursors.push_back(std::move(cursor));
          return cursors.size() < full;
        }));
  }
  std::sort(cursors.begin(), cursors.end());
  cursors.resize(std::min(cursors.size(), count));
  return cursors;
}

}  // namespace

absl::Status RocksReader::ReadEntries(
    Namespaces namespaces, KeySpace space,
    absl::Span<const Fingerprint> fingerprints,
    absl::FunctionRef<bool(const EntryView*)> visit) {
  // One key for each fingerprint in each namespace; their memory is reused.
  constexpr size_t kKeysAtOnce = 128;
  const size_t width = namespaces.size();
  std::vector<std::string> keys;
  bool more = true;
  while (more && !fingerprints.empty()) {
    const auto piece = fingerprints.subspan(0, kKeysAtOnce);
    fingerprints.remove_prefix(piece.size());
    for (size_t i = keys.size(); i < piece.size() * width; ++i) {
      keys.push_back(Pack(EntryId{namespaces[i % width], {}, space}));
    }
    keys.resize(piece.size() * width);
    for (size_t i = 0; i < keys.size(); ++i) {
      std::ranges::copy(piece[i / width].bytes(),
                        keys[i].end() - Hash::kSizeBytes);
    }
    size_t answered = 0;
    RETURN_IF_ERROR(database_->GetMany(
        Family::kEntries, keys, [&](size_t i, absl::string_view value) {
          for (; more && answered < i / width; ++answered)
            more = visit(nullptr);
          if (!more || answered > i / width) return absl::OkStatus();
          EntryView entry{namespaces[i % width]};
          RETURN_IF_ERROR(Unpack(value, entry.cost, entry.encoded));
          more = visit(&entry);
          ++answered;
          return absl::OkStatus();
        }));
    for (; more && answered < piece.size(); ++answered) more = visit(nullptr);
  }
  return absl::OkStatus();
}

absl::Status RocksReader::ListEntries(
    const EntryQuery& query,
    absl::FunctionRef<bool(absl::string_view, const Fingerprint&,
                           const EntryView&)>
        visit) {
  constexpr size_t kCursorsAtOnce = 128;
  std::string after = query.after;
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<std::string> cursors,
                     NextCursors(*database_, query, after, kCursorsAtOnce));
    for (const absl::string_view cursor : cursors) {
      EntryId id{query.namespaces[cursor.back()], {}, query.space};
      RETURN_IF_ERROR(Unpack(
          cursor.substr(cursor.size() - 1 - Hash::kSizeBytes), id.fingerprint));
      ASSIGN_OR_RETURN(const auto value,
                       database_->Get(Family::kEntries, Pack(id)));
      if (!value) continue;
      EntryView entry{id.namespace_name};
      RETURN_IF_ERROR(Unpack(*value, entry.cost, entry.encoded));
      if (!visit(cursor, id.fingerprint, entry)) return absl::OkStatus();
    }
    if (cursors.size() < kCursorsAtOnce) return absl::OkStatus();
    after = cursors.back();
  }
}

absl::StatusOr<std::vector<EntryKey>> RocksReader::ReadKeys(const EntryId& id) {
  ASSIGN_OR_RETURN(auto links,
                   database_->GetRow<LinksRow>(Pack(Table::kLinks, id)));
  return std::move(links.keys);
}

absl::StatusOr<std::vector<Digest>> RocksReader::FindWatchLists(
    const std::string& namespace_name, const Hash& key, size_t limit) {
  std::vector<std::pair<absl::Time, Digest>> found;
  RETURN_IF_ERROR(database_->Scan(
      Family::kTables, Pack(Table::kWatchLists, namespace_name, key), "",
      [&](absl::string_view list, absl::string_view value) -> More {
        WatchListRow row;
        RETURN_IF_ERROR(Unpack(value, row));
        found.emplace_back(row.last_published, Digest());
        RETURN_IF_ERROR(Unpack(list, found.back().second));
        return found.size() < limit;
      }));
  std::sort(found.rbegin(), found.rend());
  std::vector<Digest> lists;
  lists.reserve(found.size());
  for (const auto& [published, list] : found) lists.push_back(list);
  return lists;
}

absl::StatusOr<std::vector<std::optional<EntryStats>>> RocksReader::ReadStats(
    absl::Span<const EntryId> ids) {
  std::vector<std::string> keys;
  for (const EntryId& id : ids) keys.push_back(Pack(Table::kStats, id));
  std::vector<std::optional<EntryStats>> found(ids.size());
  RETURN_IF_ERROR(database_->GetMany(Family::kTables, keys,
                                     [&](size_t i, absl::string_view value) {
                                       StatsRow row;
                                       RETURN_IF_ERROR(Unpack(value, row));
                                       if (row.stored) found[i] = row.stats;
                                       return absl::OkStatus();
                                     }));
  return found;
}

absl::Status RocksReader::ScanStats(
    const std::string& namespace_name, const std::optional<EntryId>& after,
    absl::FunctionRef<bool(const EntryId&, const EntryStats&)> visit) {
  std::string from = namespace_name.empty() ? "" : Pack(namespace_name);
  if (after) from = std::max(from, After(Pack(*after)));
  return database_->Scan(
      Family::kTables, Pack(Table::kStats), from,
      [&](absl::string_view key, absl::string_view value) -> More {
        EntryId id;
        StatsRow row;
        RETURN_IF_ERROR(Unpack(key, id));
        RETURN_IF_ERROR(Unpack(value, row));
        if (!namespace_name.empty() && id.namespace_name != namespace_name) {
          return false;
        }
        return !row.stored || visit(id, row.stats);
      });
}

absl::StatusOr<std::vector<std::optional<Ref>>> RocksReader::ReadRefs(
    const std::string& namespace_name, absl::Span<const std::string> names) {
  const std::string table = Pack(Table::kRefs, namespace_name);
  std::vector<std::string> keys;
  for (const std::string& name : names) keys.push_back(table + name);
  std::vector<std::optional<Ref>> found(names.size());
  RETURN_IF_ERROR(database_->GetMany(
      Family::kTables, keys, [&](size_t i, absl::string_view value) {
        Ref& ref = found[i].emplace(Ref{names[i]});
        return Unpack(value, ref.fingerprint, ref.value);
      }));
  return found;
}

absl::Status RocksReader::ListRefs(const std::string& namespace_name,
                                   absl::string_view first_name,
                                   absl::FunctionRef<bool(const Ref&)> visit) {
  return database_->Scan(
      Family::kTables, Pack(Table::kRefs, namespace_name), first_name,
      [&](absl::string_view name, absl::string_view value) -> More {
        Ref ref{std::string(name)};
        RETURN_IF_ERROR(Unpack(value, ref.fingerprint, ref.value));
        return visit(ref);
      });
}

absl::Status RocksReader::VisitBlobs(
    absl::Span<const Digest> digests,
    absl::FunctionRef<void(size_t, const BlobRow&)> visit) {
  return database_->GetBlobRows(digests,
                                [&](size_t i, absl::string_view value) {
                                  BlobRow row;
                                  RETURN_IF_ERROR(Unpack(value, row));
                                  visit(i, row);
                                  return absl::OkStatus();
                                });
}

absl::StatusOr<std::vector<std::optional<StoredBlob>>> RocksReader::FindBlobs(
    Namespaces namespaces, absl::Span<const Digest> digests) {
  std::vector<std::optional<StoredBlob>> found(digests.size());
  RETURN_IF_ERROR(VisitBlobs(digests, [&](size_t i, const BlobRow& row) {
    if (namespaces.empty() || FindPresence(row, namespaces) != nullptr) {
      found[i] = row.Describe(digests[i]);
    }
  }));
  return found;
}

absl::StatusOr<std::vector<std::string>> RocksReader::ReadSmallBlobs(
    absl::Span<const StoredBlob> blobs) {
  std::vector<std::string> keys;
  keys.reserve(blobs.size());
  for (const StoredBlob& blob : blobs) keys.push_back(Pack(blob.copy_id));
  std::vector<std::string> contents(blobs.size());
  RETURN_IF_ERROR(database_->GetMany(Family::kSmallBlobs, keys,
                                     [&](size_t i, absl::string_view value) {
                                       contents[i] = std::string(value);
                                       return absl::OkStatus();
                                     }));
  return contents;
}

absl::Status RocksReader::ScanBlobs(
    absl::FunctionRef<bool(const StoredBlob&)> visit) {
  return database_->Scan(
      Family::kBlobs, "", "",
      [&](absl::string_view key, absl::string_view value) -> More {
        Digest digest;
        BlobRow row;
        RETURN_IF_ERROR(Unpack(key, digest));
        RETURN_IF_ERROR(Unpack(value, row));
        return visit(row.Describe(digest));
      });
}

absl::StatusOr<StoreUsage> RocksReader::ReadUsage() {
  ASSIGN_OR_RETURN(const auto totals,
                   database_->GetRow<TotalsRow>(Pack(Table::kTotals)));
  return totals.usage;
}

absl::StatusOr<NamespaceUsage> RocksReader::ReadUsage(
    const std::string& namespace_name) {
  return database_->GetRow<NamespaceUsage>(Pack(Table::kUsage, namespace_name));
}

absl::StatusOr<std::map<std::string, NamespaceUsage>> RocksReader::ListUsage() {
  std::map<std::string, NamespaceUsage> usage;
  RETURN_IF_ERROR(database_->Scan(
      Family::kTables, Pack(Table::kUsage), "",
      [&](absl::string_view key, absl::string_view value) -> More {
        std::string name;
        RETURN_IF_ERROR(Unpack(key, name));
        RETURN_IF_ERROR(Unpack(value, usage[name]));
        return true;
      }));
  return usage;
}

absl::StatusOr<std::map<std::string, std::string>> RocksReader::ReadSettings(
    SettingsTable table) {
  std::map<std::string, std::string> settings;
  RETURN_IF_ERROR(database_->Scan(
      Family::kTables, Pack(Table::kSettings, table), "",
      [&](absl::string_view key, absl::string_view value) -> More {
        settings.emplace(key, value);
        return true;
      }));
  return settings;
}

}  // namespace hasrun
