#include "server/index/rocks_index.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/limits.h"
#include "common/text.h"
#include "server/index/entry_changes.h"
#include "server/index/rocks_reader.h"
#include "server/index/transaction.h"

namespace hasrun {
namespace {

// For transactions that must delete no blob.
constexpr absl::Time kNeverExpire = absl::InfinitePast();

absl::Status CountName(Transaction& change, const std::string& namespace_name,
                       const std::optional<Ref>& ref, int difference) {
  if (!ref || !ref->fingerprint) return absl::OkStatus();
  const EntryId id{namespace_name, *ref->fingerprint};
  ASSIGN_OR_RETURN(auto row, change.Get<StatsRow>(Pack(Table::kStats, id)));
  row.stats.names += difference;
  PutStats(change, id, row);
  return absl::OkStatus();
}

std::optional<std::string> PackRef(const std::optional<Ref>& ref) {
  if (!ref) return std::nullopt;
  return Pack(ref->fingerprint, ref->value);
}

absl::Status SwapRef(Transaction& change, const std::string& namespace_name,
                     const RefChange& swap) {
  const std::string& name = (swap.wanted ? swap.wanted : swap.expected)->name;
  const std::string key = Pack(Table::kRefs, namespace_name) + name;
  ASSIGN_OR_RETURN(const auto found,
                   change.database().Get(Family::kTables, key));
  if (found != PackRef(swap.expected)) {
    return absl::AbortedError(
        absl::StrCat("the ref ", Quote(name), " has changed"));
  }
  change.ReplaceCounted(namespace_name, key, found, PackRef(swap.wanted));
  RETURN_IF_ERROR(CountName(change, namespace_name, swap.expected, -1));
  return CountName(change, namespace_name, swap.wanted, 1);
}

class RocksIndex final : public RocksReader {
 public:
  using RocksReader::RocksReader;

  absl::StatusOr<AddEntryResult> AddEntry(const Scope& scope,
                                          const NewEntry& entry) override {
    std::vector<Slice> slices = SlicesOf(entry.trees);
    size_t children = 0;
    for (const Slice& slice : slices) children += slice.children().size();
    if (children <= kSliceChildren) slices.clear();
    const int sliced = slices.empty() ? 0 : 1;
    sliced_entries_ += sliced;
    const absl::Cleanup done = [&] { sliced_entries_ -= sliced; };
    AddEntryResult result;
    while (!slices.empty()) {
      // Others take their turns while this waits for its sync.
      RETURN_IF_ERROR(Change(Durability::kSynced, [&](Transaction& change) {
        ASSIGN_OR_RETURN(result.missing,
                         PrepareEntry(change, scope, entry, slices));
        return absl::OkStatus();
      }));
      if (!result.missing.empty()) return result;
    }
    RETURN_IF_ERROR(Change(Durability::kSynced, [&](Transaction& change) {
      ASSIGN_OR_RETURN(result, hasrun::AddEntry(change, scope, entry));
      return absl::OkStatus();
    }));
    return result;
  }

  absl::StatusOr<Removal> RemoveEntries(absl::Span<const LeavingEntry> entries,
                                        Removing which,
                                        absl::Time now) override {
    std::vector<std::string> slices;
    ASSIGN_OR_RETURN(
        Removal removal, Run({.now = now}, [&](Transaction& change) {
          RETURN_IF_ERROR(hasrun::RemoveEntries(change, entries, which, now));
          slices = change.slices_left();
          return absl::OkStatus();
        }));
    while (!slices.empty()) {
      // The entries are gone, and ExpireHolds does what is left.
      if (!ReleaseSome(slices, now, removal).ok()) break;
    }
    return removal;
  }

  absl::Status RecordUses(absl::Span<const EntryUse> uses) override {
    std::vector<std::string> keys;
    for (const EntryUse& use : uses)
      keys.push_back(Pack(Table::kStats, use.id));
    return Change(Durability::kDeferred, [&](Transaction& change) {
      return database().GetMany(
          Family::kTables, keys, [&](size_t i, absl::string_view value) {
            StatsRow row;
            RETURN_IF_ERROR(Unpack(value, row));
            EntryStats& stats = row.stats;
            stats.hits += uses[i].hits;
            stats.last_used = std::max(stats.last_used, uses[i].last_used);
            stats.kept_until = std::max(stats.kept_until, uses[i].keep_until);
            change.Put(keys[i], Pack(row));
            return absl::OkStatus();
          });
    });
  }

  absl::Status SetPinned(absl::Span<const EntryId> ids, bool pinned) override {
    return Change(Durability::kSynced, [&](Transaction& change) {
      for (const EntryId& id : ids) {
        ASSIGN_OR_RETURN(auto row,
                         change.Get<StatsRow>(Pack(Table::kStats, id)));
        row.stats.pinned = pinned && (row.stored || row.stats.pinned);
        PutStats(change, id, row);
      }
      return absl::OkStatus();
    });
  }

  absl::Status RecordConflict(const EntryId& id) override {
    return Change(Durability::kDeferred, [&](Transaction& change) {
      return hasrun::RecordConflict(change, id);
    });
  }

  absl::Status SwapRefs(const std::string& namespace_name,
                        absl::Span<const RefChange> changes) override {
    return Change(Durability::kSynced, [&](Transaction& change) {
      for (const RefChange& one : changes) {
        RETURN_IF_ERROR(SwapRef(change, namespace_name, one));
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::vector<uint32_t>> HoldBlobs(
      const Scope& scope, absl::Span<const Digest> digests, const Hold& hold,
      Durability durability) override {
    std::vector<bool> present(digests.size());
    std::vector<size_t> positions;
    std::vector<Digest> unheld;
    RETURN_IF_ERROR(VisitBlobs(digests, [&](size_t i, const BlobRow& row) {
      const Presence* presence = FindPresence(row, scope.readable);
      if (presence == nullptr) return;
      present[i] = presence->namespace_name == scope.home &&
                   presence->held_until >= hold.at_least_until;
      if (present[i]) return;
      positions.push_back(i);
      unheld.push_back(digests[i]);
    }));
    if (!unheld.empty()) {
      RETURN_IF_ERROR(Change(Durability::kDeferred, [&](Transaction& change) {
        RETURN_IF_ERROR(change.LoadBlobs(unheld));
        for (size_t i = 0; i < unheld.size(); ++i) {
          if (FindPresence(change.blob(unheld[i]), scope.readable) != nullptr) {
            change.ExtendHold(scope.home, unheld[i], hold);
            present[positions[i]] = true;
          }
        }
        return absl::OkStatus();
      }));
    }
    std::vector<uint32_t> missing;
    for (uint32_t i = 0; i < digests.size(); ++i) {
      if (!present[i]) missing.push_back(i);
    }
    if (durability == Durability::kSynced && missing.size() < digests.size()) {
      RETURN_IF_ERROR(database().Sync());
    }
    return missing;
  }

  absl::StatusOr<std::vector<StoredBlob>> AddBlobs(
      const std::string& namespace_name, absl::Span<const NewBlob> blobs,
      const Hold& hold, Durability durability) override {
    constexpr size_t kRowBytes = 192;
    std::vector<Digest> digests;
    size_t expected_bytes = 0;
    for (const NewBlob& blob : blobs) {
      digests.push_back(blob.digest);
      expected_bytes += blob.bytes.size() + kRowBytes;
    }
    ASSIGN_OR_RETURN(Removal removal,
                     Run({durability, kNeverExpire, expected_bytes},
                         [&](Transaction& change) {
                           RETURN_IF_ERROR(change.LoadBlobs(digests));
                           for (const NewBlob& blob : blobs) {
                             change.StoreBlob(blob);
                             change.ExtendHold(namespace_name, blob.digest,
                                               hold);
                           }
                           return absl::OkStatus();
                         }));
    return std::move(removal.orphans);
  }

  absl::StatusOr<Removal> WithdrawBlob(const StoredBlob& blob,
                                       absl::Time now) override {
    ASSIGN_OR_RETURN(Removal removal,
                     Run({.now = now}, [&](Transaction& change) {
                       return hasrun::WithdrawBlob(change, blob);
                     }));
    std::erase(removal.orphans, blob);
    return removal;
  }

  absl::StatusOr<std::optional<Removal>> ExpireHolds(absl::Time now) override {
    if (sliced_entries_ == 0) {
      ASSIGN_OR_RETURN(auto slices, FindSlices(database()));
      if (Removal removal; !slices.empty()) {
        RETURN_IF_ERROR(ReleaseSome(slices, now, removal));
        return removal;
      }
    }
    std::vector<std::string> keys;
    std::vector<Digest> digests;
    const std::string table = Pack(Table::kHolds);
    RETURN_IF_ERROR(
        database().Scan(Family::kTables, table, "",
                        [&](absl::string_view key,
                            absl::string_view value) -> absl::StatusOr<bool> {
                          absl::Time end;
                          RETURN_IF_ERROR(Unpack(key, end));
                          if (end > now) return false;
                          keys.push_back(absl::StrCat(table, key));
                          RETURN_IF_ERROR(Unpack(value, digests));
                          return digests.size() < limits::kBatchItems;
                        }));
    if (keys.empty()) return std::nullopt;
    ASSIGN_OR_RETURN(Removal removal,
                     Run({.now = now}, [&](Transaction& change) {
                       RETURN_IF_ERROR(change.LoadBlobs(digests));
                       for (const Digest& blob : digests) change.Review(blob);
                       for (const std::string& key : keys) change.Delete(key);
                       return absl::OkStatus();
                     }));
    return removal;
  }

  absl::Status WriteSetting(SettingsTable table, absl::string_view key,
                            std::optional<absl::string_view> value) override {
    return Change(Durability::kSynced, [&](Transaction& change) {
      change.Put(absl::StrCat(Pack(Table::kSettings, table), key),
                 std::optional<std::string>(value));
      return absl::OkStatus();
    });
  }

  absl::StatusOr<uint64_t> DiskBytes() override {
    return database().DiskBytes();
  }
  absl::Status Sync() override { return database().Sync(); }
  absl::Status Compact(std::atomic<bool>* cancelled) override {
    return database().Compact(cancelled);
  }
  absl::Status Recover() override { return database().Recover(); }
  absl::Status CopyTo(const std::string& directory) override {
    return database().CopyTo(directory);
  }
  std::map<std::string, uint64_t> Health() override {
    return database().Health();
  }

 private:
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;
  struct RunOptions {
    Durability durability = Durability::kSynced;
    absl::Time now = kNeverExpire;
    size_t expected_bytes = 0;
  };

  // Transactions take turns, and then wait for their sync together.
  absl::StatusOr<Removal> Run(const RunOptions& options, Body body) {
    const Database::Use use(database());
    RETURN_IF_ERROR(use.status());
    Removal removal;
    {
      const absl::MutexLock lock(&turn_);
      ASSIGN_OR_RETURN(const auto totals,
                       database().GetRow<TotalsRow>(Pack(Table::kTotals)));
      Transaction change(database(), use, totals, options.now,
                         options.expected_bytes);
      RETURN_IF_ERROR(body(change));
      RETURN_IF_ERROR(change.Commit());
      removal = std::move(change.removal());
    }
    // Also if nothing changed: the answer may rest on another's unsynced write.
    if (options.durability == Durability::kSynced || !removal.orphans.empty()) {
      RETURN_IF_ERROR(database().Sync());
    }
    return removal;
  }

  absl::Status Change(Durability durability, Body body) {
    return Run({durability}, body).status();
  }

  absl::Status ReleaseSome(std::vector<std::string>& slices, absl::Time now,
                           Removal& total) {
    ASSIGN_OR_RETURN(const Removal part,
                     Run({.now = now}, [&](Transaction& change) {
                       return ReleaseSlices(change, slices);
                     }));
    total.blobs += part.blobs;
    total.blob_bytes += part.blob_bytes;
    total.store_bytes += part.store_bytes;
    total.namespace_bytes += part.namespace_bytes;
    total.lingering_bytes += part.lingering_bytes;
    total.orphans.insert(total.orphans.end(), part.orphans.begin(),
                         part.orphans.end());
    return absl::OkStatus();
  }

  absl::Mutex turn_;
  // Of calls of AddEntry, those whose slices wait for their entry.
  std::atomic<int> sliced_entries_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Index>> OpenRocksIndex(
    const std::string& directory, const RocksIndexOptions& options) {
  auto database = std::make_unique<Database>(directory, options);
  RETURN_IF_ERROR(Database::Use(*database).status());
  return std::make_unique<RocksIndex>(std::move(database));
}

}  // namespace hasrun
