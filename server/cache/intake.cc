#include "server/cache/intake.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// Messages and frames up to this size share a piece.
constexpr size_t kSmallBytes = 64 * limits::kKiB;
// By how much a piece's zstd may exceed the piece: a block that is still being
// read, and headers. Without a bound, empty blocks could come for ever.
constexpr size_t kZstdSlackBytes = 256 * limits::kKiB;

}  // namespace

size_t Payload::size_bytes() const {
  size_t sum = 0;
  for (const absl::string_view part : parts) sum += part.size();
  return sum;
}

void Intake::Push(Payload payload) {
  const size_t size_bytes = payload.size_bytes();
  if (size_bytes == 0) return;
  zstd_ = payload.zstd;
  flush_above_bytes_ =
      !zstd_ && size_bytes > kSmallBytes ? kSmallBytes : SIZE_MAX;
  parts_ = std::move(payload.parts);
  std::ranges::reverse(parts_);
  hungry_ = false;
}

void Intake::Close() {
  closed_ = true;
  hungry_ = false;
}

absl::StatusOr<std::unique_ptr<BlobPiece>> Intake::Next() {
  ASSIGN_OR_RETURN(const bool ready, Gather());
  hungry_ = parts_.empty() && !backlog_;
  if (piece_ &&
      (ready || closed_ || piece_->plain().size() > flush_above_bytes_)) {
    return std::move(piece_);
  }
  return nullptr;
}

absl::StatusOr<bool> Intake::Gather() {
  while (!parts_.empty() || backlog_) {
    if (piece_ && piece_is_zstd_ != zstd_) return true;
    if (!zstd_ && decompressor_.in_frame()) {
      return InvalidArgument("plain bytes came within a zstd frame");
    }
    if (!piece_) {
      // One byte more shows an excess.
      piece_ = std::make_unique<BlobPiece>(
          std::min<uint64_t>(limits::kChunkBytes, expected_bytes_ + 1));
      piece_is_zstd_ = zstd_;
      piece_->frames.start_a_frame = zstd_ && !decompressor_.in_frame();
    }
    absl::string_view none;
    absl::string_view& input = parts_.empty() ? none : parts_.back();
    const size_t size_before = piece_->plain().size();
    bool ready = false;
    if (zstd_) {
      ASSIGN_OR_RETURN(ready, Decode(input));
    } else {
      const absl::Span<char> room = piece_->room();
      const size_t count = input.copy(room.data(), room.size());
      piece_->Grow(count);
      input.remove_prefix(count);
    }
    const size_t gained = piece_->plain().size() - size_before;
    if (gained > expected_bytes_) {
      return InvalidArgument(
          "more bytes were sent than the blob has; nothing was kept");
    }
    expected_bytes_ -= gained;
    if (input.empty() && !parts_.empty()) parts_.pop_back();
    if (ready || piece_->room().empty()) return true;
  }
  return false;
}

absl::StatusOr<bool> Intake::Decode(absl::string_view& input) {
  // Given a whole frame at once, zstd doesn't check its window, which a later
  // reader of the frame would.
  const absl::string_view offered =
      decompressor_.in_frame() ? input : input.substr(0, 1);
  absl::string_view left = offered;
  ASSIGN_OR_RETURN(const size_t count,
                   decompressor_.Decompress(left, piece_->room()));
  const size_t taken = offered.size() - left.size();
  input.remove_prefix(taken);
  piece_->Grow(count);
  backlog_ = piece_->room().empty() && decompressor_.in_frame();
  ArrivedFrames& frames = piece_->frames;
  frames.bytes.append(offered.data(), taken);
  frames.end_a_frame = !decompressor_.in_frame();
  const size_t size_bytes = piece_->plain().size();
  if (frames.bytes.size() > size_bytes + kZstdSlackBytes) {
    return InvalidArgument(
        "the zstd data is much larger than what it holds; send plain bytes");
  }
  return frames.end_a_frame &&
         (!frames.start_a_frame || size_bytes > kSmallBytes);
}

absl::Status Intake::CheckComplete() const {
  if (expected_bytes_ > 0) {
    return InvalidArgument("the upload ended ", expected_bytes_,
                           " bytes short of its blob; nothing was kept");
  }
  if (!decompressor_.in_frame()) return absl::OkStatus();
  return InvalidArgument("the zstd data ends within a frame; nothing was kept");
}

}  // namespace hasrun
