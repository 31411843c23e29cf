#include "server/index/postgres/reader.h"

#include <algorithm>

namespace hasrun::postgres {
namespace {

using More = absl::StatusOr<bool>;

constexpr size_t kKeysAtOnce = 2000;

// Many scans end after a row or two, so pages start small.
uint64_t NextPageSize(uint64_t last) {
  return std::clamp<uint64_t>(4 * last, 16, kKeysAtOnce);
}

// Visits the rows with keys from `from` to before `end`. The statement takes
// those two and a limit, and returns the key first.
absl::Status Scan(Pool& pool, Sql sql, std::string from, const std::string& end,
                  absl::FunctionRef<More(const Rows&, int)> visit) {
  for (uint64_t page = NextPageSize(0);; page = NextPageSize(page)) {
    ASSIGN_OR_RETURN(const Rows rows, pool.Query(sql, from, end, page));
    for (int row = 0; row < rows.size(); ++row) {
      ASSIGN_OR_RETURN(const bool more, visit(rows, row));
      if (!more) return absl::OkStatus();
    }
    if (std::cmp_less(rows.size(), page)) return absl::OkStatus();
    RETURN_IF_ERROR(rows.Read(rows.size() - 1, from));
    from += '\0';
  }
}

// Entries by their ids, in one statement.
class EntryBatch {
 public:
  static absl::StatusOr<EntryBatch> Fetch(
      Pool& pool, absl::Span<const absl::string_view> ids,
      uint64_t largest_bytes = kBatchedEntryBytes) {
    EntryBatch batch(pool);
    ASSIGN_OR_RETURN(batch.rows_, pool.Query(kReadEntries, ids, largest_bytes));
    batch.places_.reserve(batch.rows_.size());
    for (int row = 0; row < batch.rows_.size(); ++row) {
      absl::string_view id;
      RETURN_IF_ERROR(batch.rows_.Read(row, id));
      batch.places_.emplace(id, row);
    }
    return batch;
  }

  // Returns whether it is there. The view lasts until the next call.
  More Find(absl::string_view id, EntryView& entry) {
    const auto place = places_.find(id);
    if (place == places_.end()) return false;
    std::optional<absl::string_view> encoded;
    RETURN_IF_ERROR(rows_.Read(place->second, id, entry.cost, encoded));
    if (encoded) {
      entry.encoded = *encoded;
      return true;
    }
    ASSIGN_OR_RETURN(EntryBatch alone, Fetch(*pool_, {id}, INT64_MAX));
    large_ = alone.rows_;
    return alone.Find(id, entry);
  }

 private:
  explicit EntryBatch(Pool& pool) : pool_(&pool) {}

  Pool* pool_;
  Rows rows_;
  Rows large_;
  absl::flat_hash_map<absl::string_view, int> places_;
};

// A cursor is an entry's place in the order, which ends with its fingerprint,
// and then one byte for the position of its namespace in the query.
absl::StatusOr<std::vector<std::string>> NextCursors(Pool& pool,
                                                     const EntryQuery& query,
                                                     const std::string& after,
                                                     uint64_t count) {
  constexpr Sql kByKey = R"(
      SELECT key FROM entry_keys WHERE key >= $1 AND key < $2
      ORDER BY key LIMIT $3)";
  constexpr Sql kByFingerprint = R"(
      SELECT id FROM entries WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3)";
  constexpr Sql kNewestFirst = R"(
      SELECT key FROM (SELECT filed_under(id, int8send(~created)) AS key
                       FROM entries) AS keyed
      WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3)";
  const Sql sql = query.key                 ? kByKey
                  : query.first_fingerprint ? kByFingerprint
                                            : kNewestFirst;
  std::string from = after.substr(0, after.size() - 1);
  if (after.empty() && query.first_fingerprint) {
    from = Pack(*query.first_fingerprint);
  }
  std::vector<std::string> cursors;
  for (size_t i = 0; i < query.namespaces.size(); ++i) {
    std::string prefix = KeyPrefix(query.namespaces[i], query.space);
    if (query.key) Encode(*query.key, prefix);
    // The first row may be the one that `after` names.
    ASSIGN_OR_RETURN(const Rows rows, pool.Query(sql, prefix + from,
                                                 PrefixEnd(prefix), count + 1));
    for (int row = 0; row < rows.size(); ++row) {
      std::string key;
      RETURN_IF_ERROR(rows.Read(row, key));
      std::string cursor = key.substr(prefix.size()) + static_cast<char>(i);
      if (cursor > after) cursors.push_back(std::move(cursor));
    }
  }
  std::ranges::sort(cursors);
  cursors.resize(std::min(cursors.size(), count));
  return cursors;
}

template <typename First>
absl::Status ReadStatsRow(const Rows& rows, int row, First& first,
                          EntryStats& stats) {
  return rows.Read(row, first, stats.created, stats.cost, stats.size_bytes,
                   stats.last_used, stats.hits, stats.kept_until, stats.pinned,
                   stats.names, stats.conflicts);
}

template <typename First>
absl::Status ReadBlobRow(const Rows& rows, int row, First& first,
                         StoredBlob& blob) {
  bool in_index = false;
  RETURN_IF_ERROR(
      rows.Read(row, first, in_index, blob.copy_id, blob.packed_bytes));
  if (!in_index) blob.store = StoredBlob::Store::kBlobStore;
  return absl::OkStatus();
}

}  // namespace

absl::Status Reader::ReadEntries(
    Namespaces namespaces, KeySpace space,
    absl::Span<const Fingerprint> fingerprints,
    absl::FunctionRef<bool(const EntryView*)> visit) {
  const std::vector<std::string> prefixes = Column(
      namespaces, [&](const auto& name) { return KeyPrefix(name, space); });
  const size_t width = prefixes.size();
  size_t bytes_per_fingerprint = 0;
  for (const std::string& prefix : prefixes) {
    bytes_per_fingerprint += prefix.size() + Hash::kSizeBytes;
  }
  while (!fingerprints.empty()) {
    const auto piece =
        fingerprints.subspan(0, kKeysAtOnce / std::max<size_t>(width, 1) + 1);
    fingerprints.remove_prefix(piece.size());
    std::string all_ids(piece.size() * bytes_per_fingerprint, '\0');
    std::vector<absl::string_view> ids;
    ids.reserve(piece.size() * width);
    char* next = all_ids.data();
    for (const Fingerprint& fingerprint : piece) {
      for (const std::string& prefix : prefixes) {
        ids.emplace_back(next, prefix.size() + Hash::kSizeBytes);
        next = std::ranges::copy(prefix, next).out;
        next = std::ranges::copy(fingerprint.bytes(), next).out;
      }
    }
    ASSIGN_OR_RETURN(EntryBatch batch, EntryBatch::Fetch(pool_, ids));
    for (size_t i = 0; i < piece.size(); ++i) {
      EntryView entry;
      bool found = false;
      for (size_t j = 0; j < width && !found; ++j) {
        entry.namespace_name = namespaces[j];
        ASSIGN_OR_RETURN(found, batch.Find(ids[i * width + j], entry));
      }
      if (!visit(found ? &entry : nullptr)) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

absl::Status Reader::ListEntries(
    const EntryQuery& query,
    absl::FunctionRef<bool(absl::string_view, const Fingerprint&,
                           const EntryView&)>
        visit) {
  std::string after = query.after;
  for (uint64_t page = NextPageSize(0);; page = NextPageSize(page)) {
    ASSIGN_OR_RETURN(const std::vector<std::string> cursors,
                     NextCursors(pool_, query, after, page));
    if (cursors.empty()) return absl::OkStatus();
    const auto ids = Column(cursors, [&](const std::string& cursor) {
      return KeyPrefix(query.namespaces[cursor.back()], query.space) +
             cursor.substr(cursor.size() - 1 - Hash::kSizeBytes,
                           Hash::kSizeBytes);
    });
    ASSIGN_OR_RETURN(EntryBatch batch,
                     EntryBatch::Fetch(pool_, std::vector<absl::string_view>(
                                                  ids.begin(), ids.end())));
    for (size_t i = 0; i < ids.size(); ++i) {
      EntryId id;
      Decode(ids[i], id);
      EntryView entry{id.namespace_name};
      ASSIGN_OR_RETURN(const bool found, batch.Find(ids[i], entry));
      if (found && !visit(cursors[i], id.fingerprint, entry)) {
        return absl::OkStatus();
      }
    }
    if (cursors.size() < page) return absl::OkStatus();
    after = cursors.back();
  }
}

absl::StatusOr<std::vector<EntryKey>> Reader::ReadKeys(const EntryId& id) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      pool_.Query("SELECT (SELECT keys FROM entry_links WHERE id = $1)", id));
  std::vector<EntryKey> keys;
  RETURN_IF_ERROR(rows.Read(0, keys));
  return keys;
}

absl::StatusOr<std::vector<Digest>> Reader::FindWatchLists(
    const std::string& namespace_name, const Hash& key, size_t limit) {
  const std::string prefix = KeyPrefix(namespace_name) + Pack(key);
  ASSIGN_OR_RETURN(const Rows rows,
                   pool_.Query(R"(
      SELECT ARRAY(
        SELECT substr(key, length($1::bytea) + 1)
        FROM (SELECT * FROM watch_lists WHERE key >= $1 AND key < $2
              ORDER BY key LIMIT $3) AS found
        ORDER BY last_published DESC, key DESC))",
                               prefix, PrefixEnd(prefix), limit));
  std::vector<Digest> lists;
  RETURN_IF_ERROR(rows.Read(0, lists));
  return lists;
}

absl::StatusOr<std::vector<std::optional<EntryStats>>> Reader::ReadStats(
    absl::Span<const EntryId> ids) {
  std::vector<std::optional<EntryStats>> found(ids.size());
  if (ids.empty()) return found;
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT place - 1, created, cost, size_bytes, last_used, hits, kept_until,
        pinned, names, conflicts
      FROM unnest($1::bytea[]) WITH ORDINALITY AS given (id, place),
        LATERAL (SELECT * FROM entry_states
                 WHERE id = given.id AND stored OFFSET 0) AS state)",
                                                ids));
  for (int row = 0; row < rows.size(); ++row) {
    size_t place = 0;
    EntryStats stats;
    RETURN_IF_ERROR(ReadStatsRow(rows, row, place, stats));
    found.at(place) = stats;
  }
  return found;
}

absl::Status Reader::ScanStats(
    const std::string& namespace_name, const std::optional<EntryId>& after,
    absl::FunctionRef<bool(const EntryId&, const EntryStats&)> visit) {
  const std::string prefix =
      namespace_name.empty() ? "" : KeyPrefix(namespace_name);
  std::string from;
  if (Encode(after, from)) from += '\0';
  return Scan(pool_, R"(
      SELECT id, created, cost, size_bytes, last_used, hits, kept_until, pinned,
        names, conflicts
      FROM entry_states WHERE id >= $1 AND id < $2 AND stored
      ORDER BY id LIMIT $3)",
              std::max(prefix, from), PrefixEnd(prefix),
              [&](const Rows& rows, int row) -> More {
                EntryId id;
                EntryStats stats;
                RETURN_IF_ERROR(ReadStatsRow(rows, row, id, stats));
                return visit(id, stats);
              });
}

absl::StatusOr<std::vector<std::optional<Ref>>> Reader::ReadRefs(
    const std::string& namespace_name, absl::Span<const std::string> names) {
  ASSIGN_OR_RETURN(const Rows rows,
                   pool_.Query(R"(
      SELECT place - 1, fingerprint, value
      FROM unnest($2::bytea[]) WITH ORDINALITY AS given (name, place),
        LATERAL (SELECT * FROM refs WHERE key = $1::bytea || name OFFSET 0) AS r)",
                               KeyPrefix(namespace_name), names));
  std::vector<std::optional<Ref>> found(names.size());
  for (int row = 0; row < rows.size(); ++row) {
    size_t place = 0;
    Ref ref;
    RETURN_IF_ERROR(rows.Read(row, place, ref.fingerprint, ref.value));
    ref.name = names.at(place);
    found[place] = std::move(ref);
  }
  return found;
}

absl::Status Reader::ListRefs(const std::string& namespace_name,
                              absl::string_view first_name,
                              absl::FunctionRef<bool(const Ref&)> visit) {
  const std::string prefix = KeyPrefix(namespace_name);
  return Scan(
      pool_, R"(
      SELECT key, fingerprint, value FROM refs WHERE key >= $1 AND key < $2
      ORDER BY key LIMIT $3)",
      absl::StrCat(prefix, first_name), PrefixEnd(prefix),
      [&](const Rows& rows, int row) -> More {
        Ref ref;
        RETURN_IF_ERROR(rows.Read(row, ref.name, ref.fingerprint, ref.value));
        ref.name.erase(0, prefix.size());
        return visit(ref);
      });
}

absl::StatusOr<std::vector<std::optional<StoredBlob>>> Reader::FindBlobs(
    Namespaces namespaces, absl::Span<const Digest> digests) {
  std::vector<std::optional<StoredBlob>> found(digests.size());
  if (digests.empty()) return found;
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT place - 1, in_index, copy_id, packed_bytes
      FROM unnest($2::bytea[]) WITH ORDINALITY AS given (digest, place),
        LATERAL (SELECT * FROM blobs WHERE digest = given.digest OFFSET 0) AS b
      WHERE cardinality($1::bytea[]) = 0 OR (
        SELECT true FROM presences WHERE digest = b.digest
          AND array_position($1, namespace) IS NOT NULL LIMIT 1))",
                                                namespaces, digests));
  for (int row = 0; row < rows.size(); ++row) {
    size_t place = 0;
    StoredBlob blob;
    RETURN_IF_ERROR(ReadBlobRow(rows, row, place, blob));
    blob.digest = digests.at(place);
    found[place] = blob;
  }
  return found;
}

absl::StatusOr<std::vector<std::string>> Reader::ReadSmallBlobs(
    absl::Span<const StoredBlob> blobs) {
  std::vector<std::string> contents(blobs.size());
  if (blobs.empty()) return contents;
  ASSIGN_OR_RETURN(const Rows rows,
                   pool_.Query(R"(
      SELECT place - 1, bytes
      FROM unnest($1::bigint[]) WITH ORDINALITY AS given (id, place),
        LATERAL (SELECT bytes FROM small_blobs WHERE copy_id = id OFFSET 0) AS b)",
                               Column(blobs, &StoredBlob::copy_id)));
  for (int row = 0; row < rows.size(); ++row) {
    size_t place = 0;
    std::string bytes;
    RETURN_IF_ERROR(rows.Read(row, place, bytes));
    contents.at(place) = std::move(bytes);
  }
  return contents;
}

absl::Status Reader::ScanBlobs(
    absl::FunctionRef<bool(const StoredBlob&)> visit) {
  return Scan(pool_, R"(
      SELECT digest, in_index, copy_id, packed_bytes FROM blobs
      WHERE digest >= $1 AND digest < $2 ORDER BY digest LIMIT $3)",
              "", PrefixEnd(""), [&](const Rows& rows, int row) -> More {
                StoredBlob blob;
                RETURN_IF_ERROR(ReadBlobRow(rows, row, blob.digest, blob));
                return visit(blob);
              });
}

absl::StatusOr<StoreUsage> Reader::ReadUsage() {
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT sum(entries)::bigint, sum(blobs)::bigint,
        sum(blob_store_bytes)::bigint, sum(index_bytes)::bigint
      FROM store_usage)"));
  StoreUsage usage;
  RETURN_IF_ERROR(rows.Read(0, usage.entries, usage.blobs,
                            usage.blob_store_bytes, usage.index_bytes));
  return usage;
}

absl::StatusOr<NamespaceUsage> Reader::ReadUsage(
    const std::string& namespace_name) {
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT sum(entries)::bigint, sum(blobs)::bigint, sum(size_bytes)::bigint
      FROM namespace_usage WHERE namespace = $1)",
                                                namespace_name));
  NamespaceUsage usage;
  RETURN_IF_ERROR(rows.Read(0, usage.entries, usage.blobs, usage.size_bytes));
  return usage;
}

absl::StatusOr<std::map<std::string, NamespaceUsage>> Reader::ListUsage() {
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT namespace, sum(entries)::bigint, sum(blobs)::bigint,
        sum(size_bytes)::bigint
      FROM namespace_usage GROUP BY namespace
      HAVING sum(entries) <> 0 OR sum(blobs) <> 0 OR sum(size_bytes) <> 0)"));
  std::map<std::string, NamespaceUsage> all;
  for (int row = 0; row < rows.size(); ++row) {
    std::string name;
    NamespaceUsage usage;
    RETURN_IF_ERROR(
        rows.Read(row, name, usage.entries, usage.blobs, usage.size_bytes));
    all[name] = usage;
  }
  return all;
}

absl::StatusOr<std::map<std::string, std::string>> Reader::ReadSettings(
    SettingsTable table) {
  const std::string prefix = Pack(table);
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT substr(key, 2), value FROM settings WHERE key >= $1 AND key < $2)",
                                                prefix, PrefixEnd(prefix)));
  std::map<std::string, std::string> settings;
  for (int row = 0; row < rows.size(); ++row) {
    std::string key;
    std::string value;
    RETURN_IF_ERROR(rows.Read(row, key, value));
    settings.emplace(std::move(key), std::move(value));
  }
  return settings;
}

}  // namespace hasrun::postgres
