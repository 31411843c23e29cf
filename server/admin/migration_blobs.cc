#include <atomic>
#include <map>
#include <optional>

#include "absl/time/clock.h"
#include "common/parallel.h"
#include "common/status.h"
#include "server/admin/migration.h"
#include "server/cache/cache.h"

namespace hasrun {
namespace {

constexpr size_t kCopiesAtOnce = 8;
constexpr Hold kUntilItsEntry{absl::UnixEpoch(), kAwaitingEntry};

class BlobMover {
 public:
  BlobMover(Migration& migration, std::vector<std::string> namespaces)
      : migration_(migration),
        target_(migration.target),
        namespaces_(std::move(namespaces)) {
    if (migration.source_blobs != nullptr) {
      reading_.emplace(migration.source, *migration.source_blobs,
                       CacheOptions());
    }
  }

  absl::Status Move(const std::vector<PresentBlob>& batch) {
    std::vector<Digest> digests;
    digests.reserve(batch.size());
    for (const PresentBlob& present : batch)
      digests.push_back(present.blob.digest);
    ASSIGN_OR_RETURN(const auto found, target_.FindBlobs({}, digests));
    // By a namespace that has them.
    std::map<std::string, std::vector<StoredBlob>> without_copying;
    std::vector<const PresentBlob*> to_copy;
    for (size_t i = 0; i < batch.size(); ++i) {
      const StoredBlob& blob = batch[i].blob;
      const bool large = blob.store == StoredBlob::Store::kBlobStore;
      if (found[i] && (!large || reading_ || found[i] == blob)) continue;
      if (large && reading_) {
        to_copy.push_back(&batch[i]);
      } else {
        without_copying[batch[i].holds.begin()->first].push_back(blob);
      }
    }
    for (const auto& [name, blobs] : without_copying)
      RETURN_IF_ERROR(AddRows(name, blobs));
    RETURN_IF_ERROR(ParallelFor(to_copy.size(), kCopiesAtOnce,
                                [&](size_t i) { return Copy(*to_copy[i]); }));
    RETURN_IF_ERROR(HoldAll(batch));
    MigrationTally& tally = migration_.tally;
    tally.copied_bytes += copied_bytes_.exchange(0);
    tally.damaged_blobs += damaged_;
    tally.blobs += batch.size() - damaged_.exchange(0);
    migration_.on_progress(tally);
    return absl::OkStatus();
  }

 private:
  // For small blobs, and for copies that stay where they are.
  absl::Status AddRows(const std::string& namespace_name,
                       const std::vector<StoredBlob>& blobs) {
    std::vector<StoredBlob> small;
    std::vector<NewBlob> rows;
    for (const StoredBlob& blob : blobs) {
      if (blob.store == StoredBlob::Store::kIndex) {
        small.push_back(blob);
      } else {
        rows.push_back({blob.digest, {}, blob.copy_id, blob.packed_bytes});
      }
    }
    ASSIGN_OR_RETURN(const auto contents,
                     migration_.source.ReadSmallBlobs(small));
    for (size_t i = 0; i < small.size(); ++i) {
      if (Digest::Of(contents[i]) != small[i].digest) {
        ++damaged_;
        continue;
      }
      rows.push_back({small[i].digest, contents[i]});
      copied_bytes_ += contents[i].size();
    }
    return target_
        .AddBlobs(namespace_name, rows, kUntilItsEntry, Durability::kDeferred)
        .status();
  }

  absl::Status Copy(const PresentBlob& present) {
    const StoredBlob& blob = present.blob;
    // A killed run's copy may still be on its way to being deleted.
    const CopyName name = CopyName::New(blob.digest);
    ASSIGN_OR_RETURN(const auto writer, migration_.target_blobs->Create(name));
    const absl::Status status = reading_->blobs.ReadThrough(
        blob, [&](absl::string_view bytes) { return writer->Append(bytes); });
    if (absl::IsDataLoss(status)) {
      ++damaged_;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(writer->Commit());
    copied_bytes_ += blob.stored_bytes();
    return target_
        .AddBlobs(present.holds.begin()->first,
                  {{blob.digest, {}, name.copy_id, blob.packed_bytes}},
                  kUntilItsEntry, Durability::kSynced)
        .status();
  }

  // Makes each present in all of its namespaces, with the hold that it has
  // there.
  absl::Status HoldAll(const std::vector<PresentBlob>& batch) {
    const absl::Time now = absl::Now();
    std::map<std::pair<std::string, absl::Time>, std::vector<Digest>> groups;
    for (const PresentBlob& present : batch) {
      for (const auto& [name, until] : present.holds) {
        // Rounded up, so that few calls do.
        const absl::Time end =
            until <= now
                ? kAwaitingEntry
                : absl::UnixEpoch() +
                      absl::Ceil(until - absl::UnixEpoch(), absl::Minutes(10));
        groups[{name, end}].push_back(present.blob.digest);
      }
    }
    for (const auto& [group, digests] : groups) {
      const auto& [name, end] = group;
      Scope scope{name, namespaces_};
      scope.readable.insert(scope.readable.begin(), name);
      RETURN_IF_ERROR(target_
                          .HoldBlobs(scope, digests,
                                     end == kAwaitingEntry ? kUntilItsEntry
                                                           : Hold{end, end},
                                     Durability::kDeferred)
                          .status());
    }
    return absl::OkStatus();
  }

  Migration& migration_;
  Index& target_;
  const std::vector<std::string> namespaces_;
  std::optional<Cache> reading_;
  std::atomic<uint64_t> copied_bytes_ = 0;
  std::atomic<uint64_t> damaged_ = 0;
};

}  // namespace

absl::Status MigrateBlobs(Migration& migration) {
  ASSIGN_OR_RETURN(auto usage, migration.source.ListUsage());
  ASSIGN_OR_RETURN(auto earlier, migration.target.ListUsage());
  usage.merge(earlier);
  std::vector<std::string> namespaces;
  namespaces.reserve(usage.size());
  for (const auto& [name, used] : usage) namespaces.push_back(name);
  BlobMover mover(migration, std::move(namespaces));
  return InBatches<PresentBlob>(
      [&](auto offer) { return migration.details.ScanPresentBlobs(offer); },
      [&](const std::vector<PresentBlob>& batch) { return mover.Move(batch); });
}

}  // namespace hasrun
