#include "server/index/postgres/postgres_index.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/limits.h"
#include "common/text.h"
#include "server/index/postgres/postgres_peers.h"
#include "server/index/postgres/reader.h"
#include "server/index/postgres/schema.h"

namespace hasrun {
namespace postgres {
namespace {

absl::StatusOr<Removal> ReadRemoval(const absl::StatusOr<Rows>& rows) {
  RETURN_IF_ERROR(rows.status());
  Removal removal;
  RETURN_IF_ERROR(rows->Read(0, removal.entries, removal.blobs,
                             removal.blob_bytes, removal.store_bytes,
                             removal.namespace_bytes, removal.lingering_bytes,
                             removal.orphans));
  return removal;
}

std::string PackChildren(const TreeChildren& tree) {
  std::string packed;
  for (const Digest& child : tree.children) AppendDigest(child, packed);
  return packed;
}

// A change is never visible before it is durable, since another daemon may act
// on what it sees: by deleting a copy, or by acknowledging an upload.
class PostgresIndex final : public Reader {
 public:
  explicit PostgresIndex(const PostgresOptions& options)
      : Reader(options.url, options.connections),
        peers_(pool(), options.daemon_life) {}

  absl::Status Start() { return peers_.Start(); }

  absl::StatusOr<AddEntryResult> AddEntry(const Scope& scope,
                                          const NewEntry& entry) override {
    const auto id_of = [&](const Fingerprint& fingerprint) {
      return EntryId{scope.home, fingerprint, entry.space};
    };
    std::vector<Digest> watch_list;
    if (!entry.watch_list.empty()) watch_list.push_back(entry.watch_list);
    std::vector<std::string> watches;
    for (const EntryKey& key : entry.keys) {
      if (key.role == EntryKey::Role::kWatch && !watch_list.empty()) {
        watches.push_back(Pack(key.value, entry.watch_list));
      }
    }
    ASSIGN_OR_RETURN(
        const Rows rows,
        pool().Change("SELECT * FROM add_entry($1, $2, $3, $4, $5, $6, $7, $8, "
                      "$9, $10, $11, $12, $13, $14, $15, $16)",
                      id_of(entry.fingerprint), scope.readable, entry.encoded,
                      entry.created, entry.cost, entry.size_bytes, entry.blobs,
                      Column(entry.trees, &TreeChildren::tree),
                      Column(entry.trees, PackChildren), entry.keys, watches,
                      watch_list, limits::kEntryKeys,
                      Column(entry.replaces, id_of), entry.hold_replaced_until,
                      entry.ends_holds_until));
    AddEntryResult result;
    RETURN_IF_ERROR(rows.Read(0, result.existing, result.missing));
    return result;
  }

  absl::StatusOr<Removal> RemoveEntries(absl::Span<const LeavingEntry> entries,
                                        Removing which,
                                        absl::Time now) override {
    return ReadRemoval(
        pool().Change("SELECT * FROM remove_entries($1, $2, $3, $4)",
                      Column(entries, &LeavingEntry::id),
                      Column(entries, &LeavingEntry::hold_until),
                      which == Removing::kAny, now));
  }

  absl::Status RecordUses(absl::Span<const EntryUse> uses) override {
    return pool()
        .Change("SELECT record_uses($1, $2, $3, $4)",
                Column(uses, &EntryUse::id), Column(uses, &EntryUse::hits),
                Column(uses, &EntryUse::last_used),
                Column(uses, &EntryUse::keep_until))
        .status();
  }

  absl::Status SetPinned(absl::Span<const EntryId> ids, bool pinned) override {
    return pool().Change("SELECT set_pinned($1, $2)", ids, pinned).status();
  }

  absl::Status RecordConflict(const EntryId& id) override {
    return pool()
        .Change("SELECT record_conflict($1, $2)", id, kConflictKey)
        .status();
  }

  absl::Status SwapRefs(const std::string& namespace_name,
                        absl::Span<const RefChange> changes) override {
    struct Side {
      std::vector<std::optional<Fingerprint>> fingerprints;
      std::vector<std::optional<std::string>> values;
    };
    std::vector<EntryId> named;
    std::vector<int64_t> names;
    const auto add = [&](const std::optional<Ref>& ref, int sign, Side& side) {
      side.fingerprints.push_back(ref ? ref->fingerprint : std::nullopt);
      side.values.push_back(ref ? std::optional(ref->value) : std::nullopt);
      if (!ref || !ref->fingerprint) return;
      named.push_back({namespace_name, *ref->fingerprint});
      names.push_back(sign);
    };
    const std::string prefix = KeyPrefix(namespace_name);
    std::vector<std::string> keys;
    Side before;
    Side after;
    for (const auto& [expected, wanted] : changes) {
      keys.push_back(prefix + (wanted ? wanted : expected)->name);
      add(expected, -1, before);
      add(wanted, 1, after);
    }
    ASSIGN_OR_RETURN(
        const Rows rows,
        pool().Change("SELECT swap_refs($1, $2, $3, $4, $5, $6, $7, $8)",
                      namespace_name, keys, before.fingerprints, before.values,
                      after.fingerprints, after.values, named, names));
    std::optional<absl::string_view> changed;
    RETURN_IF_ERROR(rows.Read(0, changed));
    if (!changed) return absl::OkStatus();
    return absl::AbortedError(absl::StrCat(
        "the ref ", Quote(changed->substr(prefix.size())), " has changed"));
  }

  absl::StatusOr<std::vector<uint32_t>> HoldBlobs(
      const Scope& scope, absl::Span<const Digest> digests, const Hold& hold,
      Durability /*durability*/) override {
    ASSIGN_OR_RETURN(
        const Rows rows,
        pool().Query("SELECT hold_blobs($1, $2, $3, $4, $5)", scope.home,
                     scope.readable, digests, hold.at_least_until, hold.until));
    std::vector<Digest> found;
    RETURN_IF_ERROR(rows.Read(0, found));
    const absl::flat_hash_set<Digest> present(found.begin(), found.end());
    std::vector<uint32_t> missing;
    for (uint32_t i = 0; i < digests.size(); ++i) {
      if (!present.contains(digests[i])) missing.push_back(i);
    }
    return missing;
  }

  absl::StatusOr<std::vector<StoredBlob>> AddBlobs(
      const std::string& namespace_name, absl::Span<const NewBlob> blobs,
      const Hold& hold, Durability /*durability*/) override {
    // Of two copies of one blob, the later stays.
    std::vector<StoredBlob> orphans;
    std::vector<NewBlob> unique;
    absl::flat_hash_map<Digest, size_t> places;
    for (const NewBlob& blob : blobs) {
      const auto [place, fresh] =
          places.try_emplace(blob.digest, unique.size());
      if (fresh) unique.push_back(blob);
      const NewBlob earlier = std::exchange(unique[place->second], blob);
      if (earlier.copy_id && earlier.copy_id != blob.copy_id) {
        orphans.push_back({earlier.digest, StoredBlob::Store::kBlobStore,
                           *earlier.copy_id, earlier.packed_bytes});
      }
    }
    ASSIGN_OR_RETURN(
        const Rows rows,
        pool().Change(
            "SELECT add_blobs($1, $2, $3, $4, $5, $6, $7, $8)", namespace_name,
            Column(unique, &NewBlob::digest),
            Column(unique, [](const NewBlob& blob) { return !blob.copy_id; }),
            Column(unique, &NewBlob::bytes),
            Column(
                unique,
                [](const NewBlob& blob) { return blob.copy_id.value_or(0); }),
            Column(unique, &NewBlob::packed_bytes), hold.at_least_until,
            hold.until));
    RETURN_IF_ERROR(rows.Read(0, orphans));
    return orphans;
  }

  absl::StatusOr<Removal> WithdrawBlob(const StoredBlob& blob,
                                       absl::Time now) override {
    ASSIGN_OR_RETURN(
        Removal removal,
        ReadRemoval(pool().Change(
            "SELECT * FROM withdraw_blob($1, $2, $3, $4)", blob.digest,
            blob.store == StoredBlob::Store::kIndex, blob.copy_id, now)));
    std::erase(removal.orphans, blob);
    return removal;
  }

  absl::StatusOr<std::optional<Removal>> ExpireHolds(absl::Time now) override {
    // Few enough that writers of the same blobs don't wait long.
    constexpr uint64_t kBlobsAtOnce = 1000;
    const absl::StatusOr<Rows> rows =
        pool().Change("SELECT * FROM expire_holds($1, $2)", now, kBlobsAtOnce);
    if (rows.ok() && rows->size() == 0) return std::nullopt;
    ASSIGN_OR_RETURN(Removal removal, ReadRemoval(rows));
    return removal;
  }

  absl::Status WriteSetting(SettingsTable table, absl::string_view key,
                            std::optional<absl::string_view> value) override {
    return pool()
        .Change("SELECT write_setting($1, $2)", absl::StrCat(Pack(table), key),
                value)
        .status();
  }

  absl::Status Sync() override { return absl::OkStatus(); }

  // Deleted rows don't count: vacuuming is the database's business.
  absl::StatusOr<uint64_t> DiskBytes() override {
    ASSIGN_OR_RETURN(const StoreUsage usage, ReadUsage());
    return usage.index_bytes;
  }
  absl::Status Compact(std::atomic<bool>* /*cancelled*/) override {
    return absl::OkStatus();
  }

  absl::Status Recover() override { return absl::OkStatus(); }

  absl::Status CopyTo(const std::string& /*directory*/) override {
    return FailedPrecondition(
        "a cluster is backed up with its engines' own tools: dump the "
        "database, then copy the bucket, as docs/cluster.md describes");
  }

  std::map<std::string, uint64_t> Health() override {
    return {{"up", peers_.CheckInTouch().ok()},
            {"daemons", peers_.daemons()},
            {"connections", pool().connections()},
            {"deadlocks", pool().deadlocks()}};
  }

  Peers* peers() override { return &peers_; }

 private:
  PostgresPeers peers_;
};

}  // namespace
}  // namespace postgres

absl::Status CheckPostgresUrl(const std::string& url) {
  return postgres::CheckUrl(url);
}

absl::StatusOr<std::unique_ptr<Index>> OpenPostgresIndex(
    const PostgresOptions& options) {
  RETURN_IF_ERROR(CheckPostgresUrl(options.url));
  RETURN_IF_ERROR(postgres::EnsureSchema(options.url));
  auto index = std::make_unique<postgres::PostgresIndex>(options);
  RETURN_IF_ERROR(index->Start());
  return index;
}

}  // namespace hasrun
