#ifndef HASRUN_SERVER_INDEX_TRANSACTION_H_
#define HASRUN_SERVER_INDEX_TRANSACTION_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/index/database.h"
#include "server/index/schema.h"

namespace hasrun {

// The presence of a blob in the first of `namespaces` that has it, or null.
const Presence* FindPresence(const BlobRow& row,
                             absl::Span<const std::string> namespaces);

// One change to the RocksDB index. It reads its own writes, except in scans,
// and keeps references, holds and usage in step. Only one may exist at a time.
class Transaction {
 public:
  // Blobs that end up without references go if their holds ended by `now`.
  Transaction(Database& database, const Database::Use& use,
              const TotalsRow& totals, absl::Time now, size_t expected_bytes);

  // Rows of Family::kTables. An absent one reads as the default.
  template <typename Row>
  absl::StatusOr<Row> Get(const std::string& key) {
    const auto changed = rows_.find(key);
    if (changed == rows_.end()) return database_.GetRow<Row>(key);
    Row row;
    if (changed->second) RETURN_IF_ERROR(Unpack(*changed->second, row));
    return row;
  }
  absl::StatusOr<bool> Has(const std::string& key);
  // Without a value, deletes the row.
  void Put(const std::string& key, std::optional<std::string> value) {
    rows_[key] = std::move(value);
  }
  void Delete(const std::string& key) { Put(key, std::nullopt); }

  // Rows that are only ever scanned, and count towards the index's size.
  void AddMarker(absl::string_view key);
  void RemoveMarker(absl::string_view key);

  // A Put in place of `old`, of a row that counts towards a namespace's size.
  void ReplaceCounted(const std::string& namespace_name, const std::string& key,
                      const std::optional<std::string>& old,
                      std::optional<std::string> value);

  // Entries' own rows, which count towards usage.
  void PutEntry(const EntryId& id, const NewEntry& entry);
  void DeleteEntry(const EntryId& id, uint64_t encoded_bytes);

  // Must come before the calls below, for the digests that they are given.
  absl::Status LoadBlobs(absl::Span<const Digest> digests);
  // It has no presences if the blob isn't stored. Valid until the next load.
  const BlobRow& blob(const Digest& digest) const;
  size_t loaded_blobs() const { return blobs_.size(); }

  void StoreBlob(const NewBlob& blob);
  // These make a stored blob present in the namespace, if it isn't.
  void ExtendHold(const std::string& namespace_name, const Digest& digest,
                  const Hold& hold);
  void Refer(const std::string& namespace_name, const Digest& digest,
             absl::Time ends_hold_until);
  // Returns whether it is the first reference that takes the blob as a tree.
  bool ReferAsTree(const std::string& namespace_name, const Digest& tree,
                   absl::Time ends_hold_until);
  // These undo the last two, and hold what they release until `hold_until`.
  void Release(const std::string& namespace_name, const Digest& digest,
               absl::Time hold_until);
  // Returns whether it was the last.
  bool ReleaseAsTree(const std::string& namespace_name, const Digest& tree,
                     absl::Time hold_until);
  // Has the commit look at whether the blob is still needed.
  void Review(const Digest& digest);
  // Ends the blob's holds in every namespace.
  void EndHolds(const Digest& digest);

  // Applies it all, unsynced.
  absl::Status Commit();
  // Complete after the commit.
  Removal& removal() { return removal_; }
  // The keys of rows of Table::kSlices that are to be released afterwards.
  std::vector<std::string>& slices_left() { return slices_left_; }
  Database& database() { return database_; }

 private:
  struct LoadedBlob {
    BlobRow row;
    bool changed = false;
  };
  // By their end.
  using Holds = std::map<absl::Time, std::vector<Digest>>;

  Presence& Present(const std::string& namespace_name, const Digest& digest);
  void DropCopy(const Digest& digest, const BlobRow& row);
  void CommitBlob(const Digest& digest, BlobRow& row, Holds& holds);
  absl::Status CommitUsage();

  Database& database_;
  const StoreUsage usage_before_;
  TotalsRow totals_;
  absl::Time now_;
  Database::Batch batch_;
  std::map<std::string, std::optional<std::string>> rows_;
  absl::flat_hash_map<Digest, LoadedBlob> blobs_;
  // Differences, which wrap around when they are negative.
  std::map<std::string, NamespaceUsage> usage_changes_;
  Removal removal_;
  std::vector<std::string> slices_left_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_TRANSACTION_H_
