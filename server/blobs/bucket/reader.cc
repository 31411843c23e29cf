#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "common/status.h"
#include "server/blobs/bucket/tiers.h"

namespace hasrun {

struct SizedCopy {
  CopyName name;
  uint64_t size_bytes = 0;

  uint64_t PieceBytes(uint64_t number) const {
    return std::min(Piece::kBytes, size_bytes - number * Piece::kBytes);
  }
};

namespace {

absl::Status Download(Tiers& tiers, const SizedCopy& copy, uint64_t offset,
                      uint64_t length, const ByteSink& sink) {
  RETURN_IF_ERROR(tiers.bucket.health());
  const absl::StatusOr<uint64_t> size_bytes = tiers.bucket.client().ReadRange(
      tiers.bucket.AddressOf(copy.name), offset, length, sink);
  RETURN_IF_ERROR(tiers.bucket.ExplainRead(size_bytes.status()));
  tiers.downloaded_bytes += length;
  if (*size_bytes == copy.size_bytes) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("its object has ", *size_bytes, " bytes"));
}

}  // namespace

// One piece on its way from the bucket, for as long as a reader wants it.
struct Tiers::Fetch {
  Fetch(Tiers& tiers, const SizedCopy& copy, uint64_t number, Through through)
      : tiers(tiers), copy(copy), number(number), through(through) {}
  ~Fetch() {
    const absl::MutexLock lock(&tiers.mutex);
    const auto found = tiers.fetches.find(name);
    if (found != tiers.fetches.end() && found->second.expired())
      tiers.fetches.erase(found);
  }

  // Does the work, or waits for the thread that does. Null if there was no
  // place to put the piece.
  const absl::StatusOr<std::shared_ptr<Piece>>& Await() {
    std::call_once(once, [this] {
      outcome = Run();
      failed = !outcome.ok();
    });
    return outcome;
  }

  absl::StatusOr<std::shared_ptr<Piece>> Run() {
    const bool to_keep =
        through == Through::kCache && tiers.cache.Takes(copy.size_bytes);
    const uint64_t start = number * Piece::kBytes;
    const uint64_t length = copy.PieceBytes(number);
    std::shared_ptr<Piece> piece =
        tiers.cache.Make(name, length, PieceCache::Use::kReading, to_keep);
    if (!piece) return nullptr;
    bool writable = true;
    RETURN_IF_ERROR(Download(tiers, copy, start, length,
                             [&](uint64_t offset, absl::string_view bytes) {
                               if (offset == start) piece->Clear();
                               writable = writable && piece->Append(bytes).ok();
                               return absl::OkStatus();
                             }));
    if (!writable) return nullptr;
    piece->Seal();
    if (to_keep) tiers.cache.Keep(*piece);
    return piece;
  }

  Tiers& tiers;
  const SizedCopy copy;
  const uint64_t number;
  const Through through;
  const std::string name = PieceCache::NameOf(copy.name, number);
  std::once_flag once;
  absl::StatusOr<std::shared_ptr<Piece>> outcome;
  std::atomic<bool> failed = false;
};

namespace {

class BucketReader final : public BlobReader {
 public:
  BucketReader(Tiers& tiers, const SizedCopy& copy, Through through)
      : tiers_(tiers),
        copy_(copy),
        through_(through),
        protection_(tiers.deleter.Protect(copy.name)) {}

  // Shows that the copy is there. Most readers will want its beginning.
  absl::Status Begin() {
    if (through_ == Through::kCache && copy_.size_bytes > 0) {
      RETURN_IF_ERROR(MoveTo(0));
      if (piece_) return absl::OkStatus();
    }
    RETURN_IF_ERROR(tiers_.bucket.health());
    const auto object =
        tiers_.bucket.client().Head(tiers_.bucket.AddressOf(copy_.name));
    RETURN_IF_ERROR(tiers_.bucket.Explain(object.status()));
    if (!*object)
      return tiers_.bucket.ExplainRead(
          absl::NotFoundError("its object is gone"));
    if ((*object)->size_bytes == copy_.size_bytes) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat("its object has ", (*object)->size_bytes, " bytes"));
  }

  absl::Status Read(uint64_t offset, absl::Span<char> buffer) override {
    if (offset + buffer.size() > copy_.size_bytes)
      return absl::DataLossError("it is cut short");
    while (!buffer.empty()) {
      const absl::Span<char> some =
          buffer.subspan(0, Piece::kBytes - offset % Piece::kBytes);
      RETURN_IF_ERROR(ReadWithinPiece(offset, some));
      offset += some.size();
      buffer.remove_prefix(some.size());
    }
    return absl::OkStatus();
  }

  std::string path() const override { return ""; }

 private:
  absl::Status ReadWithinPiece(uint64_t offset, absl::Span<char> buffer) {
    if (const uint64_t number = offset / Piece::kBytes; number != number_)
      RETURN_IF_ERROR(MoveTo(number));
    if (piece_ && piece_->Read(offset % Piece::kBytes, buffer).ok()) {
      if (cached_) tiers_.cache_hit_bytes += buffer.size();
      return absl::OkStatus();
    }
    if (piece_) {
      ++tiers_.damaged_pieces;
      tiers_.cache.Drop(piece_->name());
      piece_.reset();
    }
    // Slow, but it needs nothing of this machine.
    return Download(tiers_, copy_, offset, buffer.size(),
                    [&](uint64_t at, absl::string_view bytes) {
                      std::memcpy(buffer.data() + (at - offset), bytes.data(),
                                  bytes.size());
                      return absl::OkStatus();
                    });
  }

  // Leaves `piece_` null if there is no place for it.
  absl::Status MoveTo(uint64_t number) {
    // What was fetched outlasts one look elsewhere, as at a table at the end.
    if (number_ && number == *number_ + 1) {
      wanted_.erase(wanted_.begin(), wanted_.lower_bound(number));
      ahead_ = std::min(2 * ahead_, Tiers::kWindow - 1);
    } else if (wanted_.size() > Tiers::kWindow) {
      wanted_.clear();
    }
    number_.reset();
    piece_.reset();
    if (through_ == Through::kCache && !wanted_.contains(number)) {
      piece_ = tiers_.cache.Find(PieceCache::NameOf(copy_.name, number),
                                 copy_.PieceBytes(number));
    }
    cached_ = piece_ != nullptr;
    for (uint64_t next = number + 1;
         next <= number + ahead_ && next * Piece::kBytes < copy_.size_bytes;
         ++next) {
      FetchAhead(next);
    }
    if (!piece_) {
      const std::shared_ptr<Tiers::Fetch> fetch = Want(number);
      const auto& fetched = fetch->Await();
      RETURN_IF_ERROR(fetched.status());
      piece_ = *fetched;
    }
    number_ = number;
    return absl::OkStatus();
  }

  void FetchAhead(uint64_t number) {
    // The rest of the threads are for uploads.
    if (wanted_.contains(number) ||
        tiers_.fetches_ahead >= Tiers::kThreads / 2 ||
        (through_ == Through::kCache &&
         tiers_.cache.Has(PieceCache::NameOf(copy_.name, number)))) {
      return;
    }
    ++tiers_.fetches_ahead;
    tiers_.pool.Run([&tiers = tiers_, weak = std::weak_ptr(Want(number))] {
      if (const auto fetch = weak.lock()) fetch->Await().IgnoreError();
      --tiers.fetches_ahead;
    });
  }

  std::shared_ptr<Tiers::Fetch> Want(uint64_t number) {
    std::shared_ptr<Tiers::Fetch>& wanted = wanted_[number];
    if (wanted && !wanted->failed) return wanted;
    wanted = std::make_shared<Tiers::Fetch>(tiers_, copy_, number, through_);
    if (through_ == Through::kBucketAlone) return wanted;
    // Whichever isn't needed is destroyed after the lock is released.
    std::shared_ptr<Tiers::Fetch> other;
    const absl::MutexLock lock(&tiers_.mutex);
    std::weak_ptr<Tiers::Fetch>& shared = tiers_.fetches[wanted->name];
    other = shared.lock();
    if (other && !other->failed && other->copy.size_bytes == copy_.size_bytes)
      wanted.swap(other);
    shared = wanted;
    return wanted;
  }

  Tiers& tiers_;
  const SizedCopy copy_;
  const Through through_;
  const std::shared_ptr<void> protection_;
  std::map<uint64_t, std::shared_ptr<Tiers::Fetch>> wanted_;
  size_t ahead_ = 2;
  // The piece that was read last.
  std::optional<uint64_t> number_;
  std::shared_ptr<Piece> piece_;
  bool cached_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlobReader>> OpenBucketReader(
    Tiers& tiers, const CopyName& name, uint64_t size_bytes, Through through) {
  auto reader = std::make_unique<BucketReader>(
      tiers, SizedCopy{name, size_bytes}, through);
  RETURN_IF_ERROR(reader->Begin());
  return reader;
}

}  // namespace hasrun
