#include "server/cache/copies.h"

#include <utility>

#include "common/parallel.h"
#include "common/status.h"
#include "server/log/log.h"

namespace hasrun {

Copies::Pending::Pending(Copies& copies, const Digest& digest)
    : copies_(copies), name_(CopyName::New(digest)) {
  const absl::MutexLock lock(&copies_.mutex_);
  copies_.pending_ids_.insert(name_.copy_id);
}

Copies::Pending::~Pending() {
  writer_.reset();
  const absl::MutexLock lock(&copies_.mutex_);
  copies_.pending_ids_.erase(name_.copy_id);
}

absl::StatusOr<std::unique_ptr<Copies::Pending>> Copies::Create(
    const Digest& digest, Link link) {
  auto pending = std::make_unique<Pending>(*this, digest);
  ASSIGN_OR_RETURN(auto writer, storage_.blob_store.Create(pending->name_));
  pending->writer_ = std::make_unique<CopyWriter>(
      std::move(writer), storage_.options.compression, link);
  return pending;
}

absl::StatusOr<std::unique_ptr<CopyReader>> Copies::Open(const StoredBlob& blob,
                                                         From from) {
  BlobStore& store = storage_.blob_store;
  const CopyName name{blob.digest, blob.copy_id};
  ASSIGN_OR_RETURN(auto stored,
                   from == From::kOriginal
                       ? store.OpenOriginal(name, blob.stored_bytes())
                       : store.Open(name, blob.stored_bytes()));
  return CopyReader::Open(std::move(stored), blob.digest.size_bytes(),
                          blob.packed_bytes);
}

absl::StatusOr<NewBlob> Copies::Commit(std::unique_ptr<Pending>& copy) {
  const auto [digest, copy_id] = copy->name_;
  ASSIGN_OR_RETURN(const uint64_t packed_bytes, copy->writer().Commit());
  const NewBlob committed{digest, {}, copy_id, packed_bytes};
  if (!copy->writer().has_foreign_frames()) return committed;
  // Frames that break zstd's rules may decode once and never again. So a
  // client's own can't take the place of a copy that others rely on.
  ASSIGN_OR_RETURN(const auto found, storage_.index.FindBlobs({}, {digest}));
  if (!found[0]) return committed;
  const StoredBlob foreign{digest, StoredBlob::Store::kBlobStore, copy_id,
                           packed_bytes};
  absl::StatusOr<std::unique_ptr<Pending>> own = Rewrite(foreign);
  Delete({foreign});
  ASSIGN_OR_RETURN(copy, std::move(own));
  return Commit(copy);
}

absl::StatusOr<std::unique_ptr<Copies::Pending>> Copies::Rewrite(
    const StoredBlob& blob) {
  ASSIGN_OR_RETURN(const auto reader, Open(blob, From::kAnyCache));
  ASSIGN_OR_RETURN(auto copy, Create(blob.digest, Link::kPresumedSlow));
  RETURN_IF_ERROR(reader->ReadVerified(
      blob.digest,
      [&](absl::string_view plain) { return copy->writer().Append(plain); }));
  return copy;
}

absl::Status Copies::Add(const std::string& namespace_name,
                         absl::Span<std::unique_ptr<Pending>> copies,
                         std::vector<NewBlob> small, Durability durability) {
  std::vector<NewBlob> blobs = std::move(small);
  const size_t first = blobs.size();
  blobs.resize(first + copies.size());
  const absl::Status status =
      ParallelFor(copies.size(), at_once(), [&](size_t i) {
        ASSIGN_OR_RETURN(blobs[first + i], Commit(copies[i]));
        storage_.counters.bytes_saved_storing +=
            blobs[first + i].digest.size_bytes() -
            copies[i]->writer().stored_bytes();
        return absl::OkStatus();
      });
  // The rows go last: a crash then leaves a stray file, never a false hit.
  const auto replaced =
      status.ok() ? storage_.index.AddBlobs(namespace_name, blobs,
                                            storage_.NewHold(), durability)
                  : status;
  if (!replaced.ok()) {
    // The rows may have been written even so. Only a later look can tell.
    if (!copies.empty()) may_have_strays_ = true;
    return replaced.status();
  }
  Delete(*replaced);
  return absl::OkStatus();
}

void Copies::Finish(const Removal& removal) {
  Delete(removal.orphans);
  storage_.counters.freed_bytes += removal.blob_bytes;
}

void Copies::Delete(absl::Span<const StoredBlob> orphans) {
  if (orphans.empty()) return;
  {
    const absl::MutexLock lock(&mutex_);
    if (pauses_ > 0) {
      postponed_.insert(postponed_.end(), orphans.begin(), orphans.end());
      for (const StoredBlob& blob : orphans) {
        postponed_bytes_ += blob.stored_bytes();
      }
      return;
    }
  }
  for (const StoredBlob& blob : orphans) {
    const absl::Status status =
        storage_.blob_store.Remove({blob.digest, blob.copy_id});
    if (!status.ok()) {
      may_have_strays_ = true;
      Log(Severity::kWarning, status.message());
    }
  }
}

absl::StatusOr<uint64_t> Copies::Withdraw(const StoredBlob& blob,
                                          absl::string_view cause) {
  ASSIGN_OR_RETURN(const Removal removal,
                   storage_.index.WithdrawBlob(blob, storage_.Now()));
  if (removal.blobs == 0) return 0;
  ++storage_.counters.damaged_blobs;
  storage_.counters.withdrawn_entries += removal.entries.size();
  Log(Severity::kWarning,
      absl::StrCat("the blob ", blob.digest.ToString(), " is damaged (", cause,
                   "); entries withdrawn: ", removal.entries.size()));
  Finish(removal);
  if (blob.store == StoredBlob::Store::kBlobStore) {
    // On a full disk it can't be moved, and is deleted.
    const absl::Status status =
        storage_.blob_store.SetAside({blob.digest, blob.copy_id});
    if (!status.ok()) Delete({blob});
  }
  return removal.entries.size();
}

absl::StatusOr<uint64_t> Copies::RemoveStrays(absl::FunctionRef<bool()> stop) {
  may_have_strays_ = false;
  uint64_t count = 0;
  const auto remove_among = [&](absl::Span<const CopyName> listed) {
    if (stop()) return absl::CancelledError("stopped looking for strays");
    // An upload (1) becomes pending, (2) makes its file, (3) adds its row and
    // (4) stops being pending. So a listed file that isn't pending now is past
    // (4), and the index, if asked after that, has its row.
    std::vector<StoredBlob> settled;
    std::vector<Digest> digests;
    {
      const absl::MutexLock lock(&mutex_);
      for (const CopyName& name : listed) {
        if (pending_ids_.contains(name.copy_id)) continue;
        settled.push_back(
            {name.digest, StoredBlob::Store::kBlobStore, name.copy_id});
        digests.push_back(name.digest);
      }
    }
    ASSIGN_OR_RETURN(const auto indexed, storage_.index.FindBlobs({}, digests));
    std::vector<StoredBlob> strays;
    for (size_t i = 0; i < settled.size(); ++i) {
      const bool named = indexed[i] && indexed[i]->store == settled[i].store &&
                         indexed[i]->copy_id == settled[i].copy_id;
      if (!named) strays.push_back(settled[i]);
    }
    if (strays.empty()) return absl::OkStatus();
    // A row's removal must be durable before its file goes.
    RETURN_IF_ERROR(storage_.index.Sync());
    Delete(strays);
    count += strays.size();
    return absl::OkStatus();
  };
  if (absl::Status status = storage_.blob_store.List(remove_among);
      !status.ok()) {
    may_have_strays_ = true;
    return status;
  }
  return count;
}

absl::Status Copies::WithoutDeleting(absl::FunctionRef<absl::Status()> work) {
  {
    const absl::MutexLock lock(&mutex_);
    ++pauses_;
  }
  absl::Status status = work();
  std::vector<StoredBlob> orphans;
  {
    const absl::MutexLock lock(&mutex_);
    if (--pauses_ == 0) orphans.swap(postponed_);
  }
  Delete(orphans);
  for (const StoredBlob& blob : orphans) {
    postponed_bytes_ -= blob.stored_bytes();
  }
  return status;
}

}  // namespace hasrun
