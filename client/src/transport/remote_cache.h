// The Cache service, in the client's own types.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_CACHE_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_CACHE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hasrun/entry.h"

namespace hasrun {

class Connection;

// Verified bytes by digest.
using BlobMap = absl::flat_hash_map<Digest, std::string>;

struct Hit {
  Entry entry;
  // Those of the entry's blobs that came with it.
  BlobMap blobs;
};

struct LookupOptions {
  uint32_t inline_bytes = 0;
  // Only asking: a hit doesn't count as use.
  bool peek = false;
};

// One answer for each fingerprint, however many there are.
absl::StatusOr<std::vector<std::optional<Hit>>> LookupEntries(
    Connection& connection, absl::Span<const Fingerprint> fingerprints,
    LookupOptions options);

// What the server indexes an entry under. The roles are those of hasrun.v1.Key.
struct EntryKey {
  enum class Role { kMade = 1, kUsed, kSimilar, kWatch };
  Role role;
  Hash value;
};

struct Publication {
  Entry entry;
  std::vector<EntryKey> keys;
  std::vector<Fingerprint> replaces;
};

struct Published {
  enum class Outcome { kStored, kAlreadyStored, kConflict, kMissingBlobs };
  Outcome outcome;
  // The one that stands, unless blobs are missing.
  Entry entry;
};

// `blobs` must fit in one batch.
absl::StatusOr<Published> PublishEntry(Connection& connection,
                                       const Publication& publication,
                                       const BlobMap& blobs);

struct EntryFilter {
  std::string label;
  std::string user;
  std::optional<EntryKey> key;
  std::string fingerprint_prefix;
  // Only entries whose step has since given other bytes. Not with `key`.
  bool conflicts = false;
};

// Up to `limit` entries, across pages.
absl::StatusOr<std::vector<Entry>> ListEntries(Connection& connection,
                                               const EntryFilter& filter,
                                               size_t limit);

// Up to `limit` distinct entries: those under the first kSimilar key, then
// those under the second, and so on. One round trip, whose cost doesn't grow
// with the store. Keys past limits::kSearchKeys are passed over.
absl::StatusOr<std::vector<Entry>> FindSimilar(Connection& connection,
                                               absl::Span<const Hash> keys,
                                               uint32_t limit);

// For each key, however many there are, up to `limit_per_key` of its entries.
absl::StatusOr<std::vector<std::vector<Entry>>> FindEntriesByKey(
    Connection& connection, EntryKey::Role role, absl::Span<const Hash> keys,
    uint32_t limit_per_key);

// The values of an entry's keys in one role; none if it is absent.
absl::StatusOr<std::vector<Hash>> ListKeys(Connection& connection,
                                           const Fingerprint& fingerprint,
                                           EntryKey::Role role);

struct FoundList {
  Digest digest;
  // Verified; empty if the list must be read as a blob.
  std::string bytes;
};

// Watch lists published under `keys`, the earlier keys' first.
absl::StatusOr<std::vector<FoundList>> FindWatchLists(
    Connection& connection, absl::Span<const Hash> keys,
    absl::Span<const Hash> skip, uint32_t limit);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_CACHE_H_
