// The rows of the RocksDB index. docs/storage.md explains them.
#ifndef HASRUN_SERVER_INDEX_SCHEMA_H_
#define HASRUN_SERVER_INDEX_SCHEMA_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/index/packing.h"
#include "server/index/records.h"

namespace hasrun {

// RocksDB's column families.
enum class Family {
  // The tables below.
  kTables,
  // EntryId -> cost, encoded entry.
  kEntries,
  // Digest -> BlobRow.
  kBlobs,
  // Copy id -> bytes. Ids ascend, so new files overlap no older ones, and blobs
  // that came together are read and deleted together.
  kSmallBlobs,
};

// The first byte of a key in Family::kTables.
enum class Table : char {
  kChildren = 'c',    // namespace, tree -> digests
  kDeadBlobs = 'd',   // copy id of a small blob whose bytes are yet to go
  kNeededBy = 'e',    // digest, EntryId
  kHolds = 'h',       // end, serial -> digests
  kKeys = 'k',        // namespace, space, EntryKey, fingerprint
  kLinks = 'l',       // EntryId -> LinksRow
  kNewest = 'n',      // namespace, space, inverted time, fingerprint
  kSettings = 'o',    // SettingsTable, key -> value
  kParents = 'p',     // digest, namespace, tree
  kRefs = 'r',        // namespace, raw name -> fingerprint, value
  kStats = 's',       // EntryId -> StatsRow
  kTotals = 't',      // -> TotalsRow
  kUsage = 'u',       // namespace -> NamespaceUsage
  kWatchLists = 'w',  // namespace, key, list -> WatchListRow
  kSlices = 'x',      // namespace, tree, number -> SliceRow
};

// A blob in one namespace.
struct Presence {
  std::string namespace_name;
  // From entries and trees.
  uint64_t references = 0;
  // How many of those take it as a tree. The first adds the references to its
  // children, and the last removes them.
  uint64_t tree_references = 0;
  absl::Time held_until;
};

struct BlobRow {
  StoredBlob::Store store = StoredBlob::Store::kIndex;
  uint64_t copy_id = 0;
  absl::InlinedVector<Presence, 1> presences;
  packing::Tail packed_bytes;

  StoredBlob Describe(const Digest& digest) const {
    return {digest, store, copy_id, packed_bytes.value};
  }
};

struct Watch {
  Hash key;
  Digest list;

  friend auto operator<=>(const Watch&, const Watch&) = default;
};

// All that has to be undone when an entry goes.
struct LinksRow {
  std::vector<Digest> blobs;
  std::vector<Digest> trees;
  std::vector<EntryKey> keys;
  std::vector<Watch> watches;
  // What the entry counts for in its namespace's usage.
  uint64_t encoded_bytes = 0;
};

// Outlives its entry while that is pinned or named, so that the protection is
// back when the entry is.
struct StatsRow {
  bool stored = false;
  EntryStats stats;
};

struct WatchListRow {
  uint64_t entries = 0;
  absl::Time last_published;
};

// Some of a tree's children, which it refers to although no entry has it.
struct SliceRow {
  // How long they stay once they are released.
  absl::Time hold_until;
  std::vector<Digest> children;
};

struct TotalsRow {
  // For the ids of small blobs, and to tell rows of Table::kHolds apart.
  uint64_t next_serial = 0;
  StoreUsage usage;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type.
#define HASRUN_PACKED_FIELDS(Type, ...)                         \
  template <>                                                   \
  struct packing::Fields<Type> {                                \
    static auto Of(auto& row) { return std::tie(__VA_ARGS__); } \
  }
// NOLINTEND(bugprone-macro-parentheses)

HASRUN_PACKED_FIELDS(EntryId, row.namespace_name, row.space, row.fingerprint);
HASRUN_PACKED_FIELDS(EntryKey, row.role, row.value);
HASRUN_PACKED_FIELDS(EntryStats, row.created, row.cost, row.size_bytes,
                     row.last_used, row.hits, row.kept_until, row.pinned,
                     row.names, row.conflicts);
HASRUN_PACKED_FIELDS(NamespaceUsage, row.entries, row.blobs, row.size_bytes);
HASRUN_PACKED_FIELDS(StoreUsage, row.entries, row.blobs, row.blob_store_bytes,
                     row.index_bytes);
HASRUN_PACKED_FIELDS(Presence, row.namespace_name, row.references,
                     row.tree_references, row.held_until);
HASRUN_PACKED_FIELDS(BlobRow, row.store, row.copy_id, row.presences,
                     row.packed_bytes);
HASRUN_PACKED_FIELDS(Watch, row.key, row.list);
HASRUN_PACKED_FIELDS(LinksRow, row.blobs, row.trees, row.keys, row.watches,
                     row.encoded_bytes);
HASRUN_PACKED_FIELDS(StatsRow, row.stored, row.stats);
HASRUN_PACKED_FIELDS(WatchListRow, row.entries, row.last_published);
HASRUN_PACKED_FIELDS(SliceRow, row.hold_until, row.children);
HASRUN_PACKED_FIELDS(TotalsRow, row.next_serial, row.usage);

#undef HASRUN_PACKED_FIELDS

inline std::string NewestKey(const EntryId& id, absl::Time created) {
  return Pack(Table::kNewest, id.namespace_name, id.space,
              ~static_cast<uint64_t>(absl::ToUnixMicros(created)),
              id.fingerprint);
}

inline std::string KeyRowKey(const EntryId& id, const EntryKey& key) {
  return Pack(Table::kKeys, id.namespace_name, id.space, key, id.fingerprint);
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_SCHEMA_H_
