#include "server/cache/uploads.h"

#include <utility>
#include <vector>

#include "common/status.h"

namespace hasrun {
namespace {

// Past this, the upload that has waited longest is forgotten.
constexpr size_t kUploadsKept = 512;

absl::StatusOr<UploadName> NameOf(const Scope& scope, const Digest& digest,
                                  absl::string_view id) {
  if (id.size() != Uploads::kIdBytes) {
    return InvalidArgument("an upload's id is ", Uploads::kIdBytes,
                           " random bytes, not ", id.size());
  }
  return UploadName{scope.home, digest, std::string(id)};
}

}  // namespace

absl::Status Upload::Store(absl::string_view bytes,
                           const ArrivedFrames& frames) {
  if (bytes.size() > name_.digest.size_bytes() - stored_bytes_) {
    return InvalidArgument("more bytes were sent than ",
                           name_.digest.ToString(), " has; nothing was kept");
  }
  if (copy_) {
    CopyWriter& writer = copy_->writer();
    const uint64_t written_bytes = writer.stored_bytes();
    RETURN_IF_ERROR(may_keep_frames_ ? writer.Append(bytes, frames)
                                     : writer.Append(bytes));
    room_->Wrote(writer.stored_bytes() - written_bytes);
  } else {
    small_bytes_.append(bytes.data(), bytes.size());
  }
  stored_bytes_ += bytes.size();
  storage_.counters.bytes_received += bytes.size();
  if (!frames.bytes.empty() && frames.bytes.size() < bytes.size()) {
    storage_.counters.bytes_saved_receiving +=
        bytes.size() - frames.bytes.size();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Uploads::Has(const Scope& scope, const Digest& digest) {
  ASSIGN_OR_RETURN(const auto missing, blobs_.FindMissing(scope, {&digest, 1},
                                                          Durability::kSynced));
  return missing.empty();
}

absl::StatusOr<Upload*> Uploads::Begin(const Scope& scope, const Digest& digest,
                                       absl::string_view id, uint64_t offset,
                                       Link link) {
  ASSIGN_OR_RETURN(const UploadName name, NameOf(scope, digest, id));
  ASSIGN_OR_RETURN(const bool complete, Has(scope, digest));
  if (complete) return nullptr;
  Upload* upload = nullptr;
  {
    const absl::MutexLock lock(&mutex_);
    const auto found = slots_.find(name);
    const bool known = found != slots_.end();
    if (known && !found->second.suspended) {
      return absl::AbortedError("an earlier stream still has this upload");
    }
    const uint64_t stands = known ? found->second.upload->stored_bytes() : 0;
    if (offset != stands) {
      return absl::AbortedError(absl::StrCat("this upload stands at byte ",
                                             stands, ", not ", offset));
    }
    Slot& slot = slots_[name];
    slot.suspended.reset();
    if (known) return slot.upload.get();
    slot.upload.reset(new Upload(storage_, name));
    upload = slot.upload.get();
  }
  if (const absl::Status status = Prepare(*upload, link); !status.ok()) {
    Drop(name);
    return status;
  }
  return upload;
}

absl::Status Uploads::Prepare(Upload& upload, Link link) {
  const Digest& digest = upload.name_.digest;
  ASSIGN_OR_RETURN(upload.room_,
                   space_.Reserve(upload.name_.namespace_name,
                                  digest.size_bytes() + RowBytes(1)));
  if (IsSmall(digest)) return absl::OkStatus();
  ASSIGN_OR_RETURN(upload.copy_, copies_.Create(digest, link));
  // Or Copies would have to write the copy a second time.
  ASSIGN_OR_RETURN(const auto found, storage_.index.FindBlobs({}, {digest}));
  upload.may_keep_frames_ = !found[0];
  return absl::OkStatus();
}

absl::Status Uploads::Commit(Upload& upload) {
  const UploadName& name = upload.name_;
  RETURN_IF_ERROR(CheckDigest(name.digest, upload.hasher_.Finish()));
  if (upload.copy_) {
    return copies_.Add(name.namespace_name, {&upload.copy_, 1}, {},
                       Durability::kSynced);
  }
  return copies_.Add(name.namespace_name, {},
                     {{name.digest, upload.small_bytes_}}, Durability::kSynced);
}

absl::StatusOr<Uploads::Progress> Uploads::End(Upload& upload,
                                               const absl::Status& failure) {
  const UploadName name = upload.name_;
  const uint64_t received_bytes = upload.stored_bytes();
  if (failure.ok() && received_bytes < name.digest.size_bytes()) {
    Suspend(name);
    return Progress{received_bytes, false};
  }
  const absl::Status status = failure.ok() ? Commit(upload) : failure;
  Drop(name);
  RETURN_IF_ERROR(status);
  return Progress{received_bytes, true};
}

absl::StatusOr<Uploads::Progress> Uploads::Query(const Scope& scope,
                                                 const Digest& digest,
                                                 absl::string_view id) {
  ASSIGN_OR_RETURN(const UploadName name, NameOf(scope, digest, id));
  ASSIGN_OR_RETURN(const bool complete, Has(scope, digest));
  if (complete) return Progress{digest.size_bytes(), true};
  const absl::MutexLock lock(&mutex_);
  const auto found = slots_.find(name);
  if (found == slots_.end()) return Progress();
  return Progress{found->second.upload->stored_bytes(), false};
}

void Uploads::Suspend(const UploadName& name) {
  absl::Time oldest = storage_.Now();
  {
    const absl::MutexLock lock(&mutex_);
    slots_[name].suspended = oldest;
    if (slots_.size() <= kUploadsKept) return;
    for (const auto& [other, slot] : slots_) {
      oldest = std::min(oldest, slot.suspended.value_or(oldest));
    }
  }
  DropAbandoned(oldest);
}

void Uploads::Drop(const UploadName& name) {
  // Its file is deleted after the lock is released.
  std::unique_ptr<Upload> dropped;
  const absl::MutexLock lock(&mutex_);
  dropped = std::move(slots_.extract(name).mapped().upload);
}

size_t Uploads::DropAbandoned(absl::Time time) {
  std::vector<std::unique_ptr<Upload>> dropped;
  const absl::MutexLock lock(&mutex_);
  for (auto& [name, slot] : slots_) {
    if (slot.suspended && *slot.suspended <= time) {
      dropped.push_back(std::move(slot.upload));
    }
  }
  for (const auto& upload : dropped) slots_.erase(upload->name_);
  return dropped.size();
}

}  // namespace hasrun
