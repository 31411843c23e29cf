// What the index takes and gives, whichever database is behind it.
#ifndef HASRUN_SERVER_INDEX_RECORDS_H_
#define HASRUN_SERVER_INDEX_RECORDS_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hasrun/digest.h"

namespace hasrun {

// The namespaces of one call. No name holds a NUL.
struct Scope {
  // Where it writes.
  std::string home;
  // Where it reads, in order; `home` comes first.
  std::vector<std::string> readable;
};

// Keys that the server can't check against a recipe are kept apart from
// fingerprints, so that one can never answer for the other.
enum class KeySpace : char { kRecipe = 'r', kAction = 'a' };

struct EntryId {
  std::string namespace_name;
  Fingerprint fingerprint;
  KeySpace space = KeySpace::kRecipe;

  friend auto operator<=>(const EntryId&, const EntryId&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const EntryId& id) {
    return State::combine(std::move(state), id.namespace_name, id.fingerprint,
                          id.space);
  }
};

// An entry as a visitor sees it. The views end with the visit.
struct EntryView {
  absl::string_view namespace_name;
  // Opaque to the index.
  absl::string_view encoded;
  // How long the step ran.
  absl::Duration cost;
};

struct EntryKey {
  enum class Role : char {
    kMade = 'm',
    kUsed = 'u',
    kSimilar = 's',
    kWatch = 'w',
    kConflict = 'c',
  };
  Role role = Role::kMade;
  Hash value;

  friend auto operator<=>(const EntryKey&, const EntryKey&) = default;
};

// Leads to every entry that has met a conflict.
inline const EntryKey kConflictKey{EntryKey::Role::kConflict};

// What eviction needs to know of an entry.
struct EntryStats {
  absl::Time created;
  absl::Duration cost;
  // Of the entry and all that it refers to, shared or not.
  uint64_t size_bytes = 0;
  absl::Time last_used;
  uint64_t hits = 0;
  // What a lazy hit was promised.
  absl::Time kept_until;
  bool pinned = false;
  // How many refs name it.
  uint64_t names = 0;
  uint64_t conflicts = 0;

  bool IsProtected(absl::Time now) const {
    return pinned || names > 0 || kept_until > now;
  }
};

struct EntryUse {
  EntryId id;
  uint64_t hits = 0;
  absl::Time last_used;
  absl::Time keep_until;
};

// One stored copy of a blob.
struct StoredBlob {
  enum class Store : char { kIndex = 'i', kBlobStore = 'b' };

  Digest digest;
  Store store = Store::kIndex;
  // Never the same for two copies, so that whatever is done late to an old one
  // can't hit a new one.
  uint64_t copy_id = 0;
  // The size of a copy in the blob store that is compressed; 0 for any other.
  uint64_t packed_bytes = 0;

  // What the copy takes. Quotas count the digest's size instead.
  uint64_t stored_bytes() const {
    return packed_bytes != 0 ? packed_bytes : digest.size_bytes();
  }

  friend bool operator==(const StoredBlob&, const StoredBlob&) = default;
};

// A verified blob, about to be indexed.
struct NewBlob {
  Digest digest;
  // Its bytes, for the index to keep...
  absl::string_view bytes;
  // ...or its durable copy in the blob store.
  std::optional<uint64_t> copy_id;
  // As in StoredBlob.
  uint64_t packed_bytes = 0;
};

// Keeps blobs that nothing refers to yet. It ends early for a blob once an
// entry takes that blob.
struct Hold {
  // A hold that lasts until then already is left alone, which saves a write.
  absl::Time at_least_until;
  // Any other is extended to this.
  absl::Time until;
};

enum class Durability {
  // After OK the change outlives a power cut.
  kSynced,
  // It does so once a later change is synced.
  kDeferred,
};

struct TreeChildren {
  Digest tree;
  // Each once, without the empty blob.
  std::vector<Digest> children;
};

struct NewEntry {
  Fingerprint fingerprint;
  KeySpace space = KeySpace::kRecipe;
  std::string encoded;
  absl::Time created;
  absl::Duration cost;
  uint64_t size_bytes = 0;
  // What it refers to: each once in its list, without the empty blob.
  std::vector<Digest> blobs;
  std::vector<TreeChildren> trees;
  // Each once.
  std::vector<EntryKey> keys;
  // Where its kWatch keys lead. One of `blobs`, or empty.
  Digest watch_list;
  // Entries to remove first, and until when their readers may go on reading.
  std::vector<Fingerprint> replaces;
  absl::Time hold_replaced_until;
  // Holds that end by then were for uploads, and its references take their
  // place. Longer ones were promised to lazy hits, and stay.
  absl::Time ends_holds_until = absl::InfiniteFuture();
};

struct AddEntryResult {
  // The entry that was there first, if one was.
  std::optional<std::string> existing;
  // If there are any, nothing changed.
  std::vector<Digest> missing;
};

struct LeavingEntry {
  EntryId id;
  // Its blobs stay until then, for those who are still reading them.
  absl::Time hold_until;
};

// What a transaction removed.
struct Removal {
  std::vector<EntryId> entries;
  uint64_t blobs = 0;
  uint64_t blob_bytes = 0;
  // By how much the usage of the store fell, and that of its namespaces.
  uint64_t store_bytes = 0;
  uint64_t namespace_bytes = 0;
  // Of blobs that stay only for the hold that their leaving entries asked for.
  uint64_t lingering_bytes = 0;
  // Copies in the blob store that no row names any more: the caller's to
  // delete.
  std::vector<StoredBlob> orphans;
};

struct EntryQuery {
  std::vector<std::string> namespaces;
  KeySpace space = KeySpace::kRecipe;
  // With either of these the order is by fingerprint, otherwise newest first.
  std::optional<EntryKey> key;
  std::optional<Fingerprint> first_fingerprint;
  // Start after the entry that was visited with this cursor.
  std::string after;
};

// A name for a result, or for something opaque such as a digest.
struct Ref {
  std::string name;
  // The entry that it keeps from eviction, whenever that is stored.
  std::optional<Fingerprint> fingerprint;
  std::string value;

  friend bool operator==(const Ref&, const Ref&) = default;
};

// At least one is set. If both are, they have the same name.
struct RefChange {
  std::optional<Ref> expected;
  std::optional<Ref> wanted;
};

struct NamespaceUsage {
  uint64_t entries = 0;
  uint64_t blobs = 0;
  // Of both, and of refs. A blob counts in full in every namespace that has it.
  uint64_t size_bytes = 0;
};

struct StoreUsage {
  uint64_t entries = 0;
  uint64_t blobs = 0;
  // The copies in the blob store as stored, each rounded up to disk blocks.
  uint64_t blob_store_bytes = 0;
  // An estimate of what the index would take if it held no deleted data.
  uint64_t index_bytes = 0;

  uint64_t total_bytes() const { return blob_store_bytes + index_bytes; }
};

// Small tables that the index keeps for other layers, and doesn't read.
enum class SettingsTable : char {
  kNamespaces = 'n',
  kTokens = 't',
  kBucket = 'b',
  kMigration = 'm'
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_RECORDS_H_
