#ifndef HASRUN_SERVER_INDEX_INDEX_H_
#define HASRUN_SERVER_INDEX_INDEX_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/index/records.h"

namespace hasrun {

class Peers;

// Entries, which blobs each namespace has, and the bytes of small blobs.
//
// Each method is one transaction, and every transaction keeps this true: an
// entry's blobs, and the children of its trees, are present in its namespace.
// A blob goes when nothing refers to it and its hold has ended. The empty blob
// is never stored.
//
// Thread-safe; calls may wait on disk. Changes are synced unless a method says
// otherwise. ResourceExhausted means that the disk is full. After Unavailable,
// a change may have been made, or may yet be. A visitor returns whether to go
// on, and may call the index.
class Index {
 public:
  using Namespaces = absl::Span<const std::string>;

  virtual ~Index() = default;

  // Entries.

  // Visits each fingerprint's entry in the first namespace that has one, or
  // null, in the order given. Never writes.
  virtual absl::Status ReadEntries(
      Namespaces namespaces, KeySpace space,
      absl::Span<const Fingerprint> fingerprints,
      absl::FunctionRef<bool(const EntryView*)> visit) = 0;

  // Adds an entry to the scope's home, if all that it needs is present in the
  // scope. An entry that is there and isn't replaced stays, and only gains the
  // new one's kWatch keys and watch list. A pin outlasts a replacement.
  virtual absl::StatusOr<AddEntryResult> AddEntry(const Scope& scope,
                                                  const NewEntry& entry) = 0;

  enum class Removing {
    kAny,
    // Not those that are pinned, named or kept beyond `now`.
    kUnprotected,
  };
  // Removes entries, and the blobs that this leaves unneeded at `now`.
  virtual absl::StatusOr<Removal> RemoveEntries(
      absl::Span<const LeavingEntry> entries, Removing which,
      absl::Time now) = 0;

  virtual absl::Status ListEntries(
      const EntryQuery& query,
      absl::FunctionRef<bool(absl::string_view cursor, const Fingerprint&,
                             const EntryView&)>
          visit) = 0;

  // The keys of an entry; none if it is absent.
  virtual absl::StatusOr<std::vector<EntryKey>> ReadKeys(const EntryId& id) = 0;

  // Up to `limit` of the distinct lists that a kWatch key leads to. Of those,
  // the last published comes first.
  virtual absl::StatusOr<std::vector<Digest>> FindWatchLists(
      const std::string& namespace_name, const Hash& key, size_t limit) = 0;

  // Use and protection.

  // Deferred. Takes each entry once, and passes over those that are gone.
  virtual absl::Status RecordUses(absl::Span<const EntryUse> uses) = 0;

  virtual absl::StatusOr<std::vector<std::optional<EntryStats>>> ReadStats(
      absl::Span<const EntryId> ids) = 0;

  // Visits the entries of one namespace, or of all if its name is empty, in a
  // fixed order.
  virtual absl::Status ScanStats(
      const std::string& namespace_name, const std::optional<EntryId>& after,
      absl::FunctionRef<bool(const EntryId&, const EntryStats&)> visit) = 0;

  // Passes over entries that are absent.
  virtual absl::Status SetPinned(absl::Span<const EntryId> ids,
                                 bool pinned) = 0;

  // Deferred. Counts a run that gave other bytes than the entry, if that is
  // there, and gives it kConflictKey.
  virtual absl::Status RecordConflict(const EntryId& id) = 0;

  // Makes all the changes, which are to different refs, or none: Aborted if a
  // ref isn't as expected. Refs count towards their namespace's size.
  virtual absl::Status SwapRefs(const std::string& namespace_name,
                                absl::Span<const RefChange> changes) = 0;

  virtual absl::StatusOr<std::vector<std::optional<Ref>>> ReadRefs(
      const std::string& namespace_name,
      absl::Span<const std::string> names) = 0;

  // Visits refs by name, from `first_name` on.
  virtual absl::Status ListRefs(const std::string& namespace_name,
                                absl::string_view first_name,
                                absl::FunctionRef<bool(const Ref&)> visit) = 0;

  // Blobs.

  // Where each blob is, if one of `namespaces` has it. No namespaces means any.
  // Never writes.
  virtual absl::StatusOr<std::vector<std::optional<StoredBlob>>> FindBlobs(
      Namespaces namespaces, absl::Span<const Digest> digests) = 0;

  // Holds, in the scope's home, the blobs that the scope has. Returns the
  // positions of the others.
  virtual absl::StatusOr<std::vector<uint32_t>> HoldBlobs(
      const Scope& scope, absl::Span<const Digest> digests, const Hold& hold,
      Durability durability) = 0;

  // Makes blobs present and held. Bytes are stored once: a copy in the blob
  // store takes the place of an earlier one, which is returned to be deleted.
  // Doing that syncs, whatever `durability` says.
  virtual absl::StatusOr<std::vector<StoredBlob>> AddBlobs(
      const std::string& namespace_name, absl::Span<const NewBlob> blobs,
      const Hold& hold, Durability durability) = 0;

  // The bytes of blobs that are stored in the index, unverified; empty for a
  // copy that is unreadable, and perhaps for one that was removed.
  virtual absl::StatusOr<std::vector<std::string>> ReadSmallBlobs(
      absl::Span<const StoredBlob> blobs) = 0;

  // If `blob` is still the indexed copy, removes it from every namespace, with
  // every entry that needs it, protected or not. It isn't among the orphans.
  virtual absl::StatusOr<Removal> WithdrawBlob(const StoredBlob& blob,
                                               absl::Time now) = 0;

  // Removes a batch of the blobs whose holds had ended by `now` and that
  // nothing refers to. Returns nothing once there are no more.
  virtual absl::StatusOr<std::optional<Removal>> ExpireHolds(
      absl::Time now) = 0;

  virtual absl::Status ScanBlobs(
      absl::FunctionRef<bool(const StoredBlob&)> visit) = 0;

  // The whole.

  virtual absl::StatusOr<StoreUsage> ReadUsage() = 0;
  virtual absl::StatusOr<NamespaceUsage> ReadUsage(
      const std::string& namespace_name) = 0;
  // Of the namespaces that hold anything.
  virtual absl::StatusOr<std::map<std::string, NamespaceUsage>> ListUsage() = 0;

  // Without a value, deletes the setting.
  virtual absl::Status WriteSetting(SettingsTable table, absl::string_view key,
                                    std::optional<absl::string_view> value) = 0;
  virtual absl::StatusOr<std::map<std::string, std::string>> ReadSettings(
      SettingsTable table) = 0;

  // Makes every earlier change durable.
  virtual absl::Status Sync() = 0;
  // What the index takes on disk now; a shared one estimates it.
  virtual absl::StatusOr<uint64_t> DiskBytes() = 0;
  // Gives the room of deleted data back to the disk. Slow, unless `cancelled`,
  // which may be null, is set meanwhile.
  virtual absl::Status Compact(std::atomic<bool>* cancelled) = 0;
  // OK if the index takes changes; after a full disk, it first tries to.
  virtual absl::Status Recover() = 0;
  // Writes a consistent copy to `directory`, which must not exist.
  virtual absl::Status CopyTo(const std::string& directory) = 0;
  // The database's own gauges, by a fixed set of names.
  virtual std::map<std::string, uint64_t> Health() = 0;
  // The daemons that share this index. Null if it can't be shared.
  virtual Peers* peers() { return nullptr; }
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_INDEX_H_
