#include <algorithm>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "common/status.h"
#include "common/units.h"
#include "server/blobs/bucket/tiers.h"

namespace hasrun {
namespace {

constexpr uint64_t kMostParts = 10'000;

// Full pieces, but for the last of a copy.
using Part = std::vector<std::shared_ptr<Piece>>;

uint64_t SizeOf(const Part& part) {
  return part.empty()
             ? 0
             : (part.size() - 1) * Piece::kBytes + part.back()->size_bytes();
}

ByteSource SourceOf(const Part& part) {
  return [&part](uint64_t offset, absl::Span<char> buffer) {
    while (!buffer.empty()) {
      const uint64_t within = offset % Piece::kBytes;
      const absl::Span<char> some = buffer.subspan(0, Piece::kBytes - within);
      RETURN_IF_ERROR(part[offset / Piece::kBytes]->Read(within, some));
      offset += some.size();
      buffer.remove_prefix(some.size());
    }
    return absl::OkStatus();
  };
}

// What a writer shares with its parts in flight. The last of them to go clears
// away an upload that wasn't committed, so no part arrives after that.
struct Transfer {
  Transfer(Tiers& tiers, const CopyName& name) : tiers(tiers), name(name) {}
  ~Transfer() {
    if (begun && !committed) tiers.deleter.Delete(name, upload.id);
  }

  void Sent(const Part& part) {
    tiers.uploaded_bytes += SizeOf(part);
    if (!to_keep) return;
    for (const auto& piece : part) tiers.cache.Keep(*piece);
  }

  void SendPart(size_t number, Part part) {
    absl::StatusOr<std::string> etag = absl::CancelledError();
    if (!abandoned) {
      etag = tiers.bucket.client().PutPart(upload, number, SizeOf(part),
                                           SourceOf(part));
    }
    if (etag.ok()) Sent(part);
    part.clear();
    const absl::MutexLock lock(&mutex);
    failure.Update(etag.status());
    if (etag.ok()) etags[number] = *std::move(etag);
    --in_flight;
  }

  // Waits until no more than so many parts are in flight, or one has failed.
  absl::Status AwaitParts(size_t most) {
    const auto few = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex) {
      return in_flight <= most || !failure.ok();
    };
    const absl::MutexLock lock(&mutex, absl::Condition(&few));
    return failure;
  }

  Tiers& tiers;
  const CopyName name;
  const bool to_keep = tiers.cache.Takes(name.digest.size_bytes());
  S3Upload upload;
  bool begun = false;
  bool committed = false;
  std::atomic<bool> abandoned = false;
  absl::Mutex mutex;
  size_t in_flight ABSL_GUARDED_BY(mutex) = 0;
  std::vector<std::string> etags ABSL_GUARDED_BY(mutex);
  absl::Status failure ABSL_GUARDED_BY(mutex);
};

class BucketWriter final : public BlobWriter {
 public:
  BucketWriter(Tiers& tiers, const CopyName& name)
      : tiers_(tiers),
        name_(name),
        transfer_(std::make_shared<Transfer>(tiers, name)) {
    const absl::MutexLock lock(&tiers_.mutex);
    tiers_.unfinished.insert(name_);
  }

  ~BucketWriter() override {
    transfer_->abandoned = true;
    transfer_.reset();
    EndUnfinished();
  }

  absl::Status Append(absl::string_view bytes) override {
    if (bytes.size() > name_.most_bytes() - size_bytes_) {
      return InvalidArgument("a copy of ", name_.digest.ToString(),
                             " can't be so long");
    }
    while (!bytes.empty()) {
      if (size_bytes_ % Piece::kBytes == 0) RETURN_IF_ERROR(AddPiece());
      const absl::string_view some =
          bytes.substr(0, Piece::kBytes - size_bytes_ % Piece::kBytes);
      if (const absl::Status status = part_.back()->Append(some);
          !status.ok()) {
        return absl::UnavailableError(
            absl::StrCat("its local disk failed: ", status.message()));
      }
      size_bytes_ += some.size();
      bytes.remove_prefix(some.size());
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    RETURN_IF_ERROR(tiers_.bucket.Explain(transfer_->begun ? CommitParts()
                                                           : CommitWhole()));
    if (absl::Now() > deadline_) {
      return FailedPrecondition("an upload to the bucket may take ",
                                FormatElapsed(tiers_.options.upload_time),
                                " at most");
    }
    transfer_->committed = true;
    EndUnfinished();
    return absl::OkStatus();
  }

 private:
  void EndUnfinished() {
    const absl::MutexLock lock(&tiers_.mutex);
    tiers_.unfinished.erase(name_);
  }

  absl::Status AddPiece() {
    if (part_.size() == pieces_per_part_)
      RETURN_IF_ERROR(tiers_.bucket.Explain(StartPart()));
    const auto make = [&](PieceCache::Use use) {
      return tiers_.cache.Make(
          PieceCache::NameOf(name_, size_bytes_ / Piece::kBytes),
          std::min(Piece::kBytes, name_.most_bytes() - size_bytes_), use,
          transfer_->to_keep);
    };
    std::shared_ptr<Piece> piece = make(PieceCache::Use::kWriting);
    if (!piece) {
      RETURN_IF_ERROR(tiers_.bucket.Explain(transfer_->AwaitParts(0)));
      piece = make(PieceCache::Use::kWritingOrStuck);
    }
    if (!piece) {
      return absl::UnavailableError(
          "its disk is full, and other transfers have its memory");
    }
    part_.push_back(std::move(piece));
    return absl::OkStatus();
  }

  absl::Status StartPart() {
    Transfer& transfer = *transfer_;
    if (!std::exchange(transfer.begun, true)) {
      ASSIGN_OR_RETURN(transfer.upload, tiers_.bucket.client().BeginUpload(
                                            tiers_.bucket.AddressOf(name_)));
      tiers_.deleter.Began(name_, transfer.upload);
    }
    RETURN_IF_ERROR(transfer.AwaitParts(Tiers::kWindow - 1));
    for (const auto& piece : part_) piece->Seal();
    const absl::MutexLock lock(&transfer.mutex);
    ++transfer.in_flight;
    tiers_.pool.Run([transfer = transfer_, number = transfer.etags.size(),
                     part = std::exchange(part_, {})]() mutable {
      transfer->SendPart(number, std::move(part));
    });
    transfer.etags.emplace_back();
    return absl::OkStatus();
  }

  absl::Status CommitParts() {
    RETURN_IF_ERROR(StartPart());
    RETURN_IF_ERROR(transfer_->AwaitParts(0));
    std::vector<std::string> etags;
    {
      const absl::MutexLock lock(&transfer_->mutex);
      etags.swap(transfer_->etags);
    }
    RETURN_IF_ERROR(
        tiers_.bucket.client().CompleteUpload(transfer_->upload, etags));
    tiers_.deleter.Completed(name_);
    return absl::OkStatus();
  }

  absl::Status CommitWhole() {
    transfer_->begun = true;
    const Part part = std::exchange(part_, {});
    for (const auto& piece : part) piece->Seal();
    RETURN_IF_ERROR(tiers_.bucket.client().Put(tiers_.bucket.AddressOf(name_),
                                               size_bytes_, SourceOf(part)));
    transfer_->Sent(part);
    return absl::OkStatus();
  }

  Tiers& tiers_;
  const CopyName name_;
  const uint64_t pieces_per_part_ =
      name_.most_bytes() / Piece::kBytes / kMostParts + 1;
  const absl::Time deadline_ = absl::Now() + tiers_.options.upload_time;
  std::shared_ptr<Transfer> transfer_;
  Part part_;
  uint64_t size_bytes_ = 0;
};

}  // namespace

std::unique_ptr<BlobWriter> NewBucketWriter(Tiers& tiers,
                                            const CopyName& name) {
  return std::make_unique<BucketWriter>(tiers, name);
}

}  // namespace hasrun
