#include "server/blobs/copy_writer.h"

#include "common/status.h"

namespace hasrun {
namespace {

// A read that starts within a segment decodes all of it that comes before.
constexpr uint64_t kMostSegmentBytes = uint64_t{2} << 30;

}  // namespace

bool CopyWriter::Starts(absl::string_view plain,
                        const ArrivedFrames& frames) const {
  return frames.start_a_frame && setting_ != Compression::kNever &&
         plain.size() >= kLeastSegmentBytes &&
         Pays(plain.size(), frames.bytes.size());
}

bool CopyWriter::Continues(absl::string_view plain,
                           const ArrivedFrames& frames) const {
  // An upload that broke within a frame may resume with plain bytes.
  if (!keeping_ || frames.start_a_frame || frames.bytes.empty()) return false;
  const Segment& open = segments_.back();
  const uint64_t size_bytes = open.size_bytes + plain.size();
  // zstd holds back a frame's last byte until it has given all of its output.
  return (size_bytes <= kMostSegmentBytes || frames.end_a_frame) &&
         open.stored_bytes + frames.bytes.size() <= size_bytes;
}

absl::Status CopyWriter::Append(absl::string_view plain,
                                const ArrivedFrames& frames) {
  using enum Segment::Kind;
  if (Starts(plain, frames)) {
    StartSegment(kCutFrames);
    has_foreign_frames_ = true;
  } else if (!Continues(plain, frames)) {
    keeping_ = false;
    return AppendPlain(plain);
  }
  keeping_ = !frames.end_a_frame;
  if (frames.end_a_frame) segments_.back().kind = kFrames;
  idle_since_ = absl::Now();
  return Extend(plain.size(), frames.bytes);
}

absl::Status CopyWriter::AppendPlain(absl::string_view plain) {
  using enum Segment::Kind;
  if (plain.empty()) return absl::OkStatus();
  // Waiting for the sender and for the store both leave time to compress.
  const absl::Time start = absl::Now();
  pacer_.NoteSent(plain.size(), start - idle_since_);
  const bool compressed = plain.size() >= kLeastSegmentBytes &&
                          pacer_.ShouldCompress() &&
                          compressor_.Compress(plain, frame_);
  idle_since_ = absl::Now();
  if (compressed) {
    pacer_.NoteCompressed(plain.size(), idle_since_ - start);
    StartSegment(kFrames);
    return Extend(plain.size(), frame_);
  }
  if (segments_.empty() || segments_.back().kind != kPlain) {
    StartSegment(kPlain);
  }
  return Extend(plain.size(), plain);
}

void CopyWriter::StartSegment(Segment::Kind kind) {
  const uint64_t offset = segments_.empty() ? 0 : segments_.back().end();
  segments_.push_back(
      {.kind = kind, .offset = offset, .stored_offset = stored_bytes()});
}

absl::Status CopyWriter::Extend(uint64_t plain_bytes,
                                absl::string_view stored) {
  segments_.back().size_bytes += plain_bytes;
  segments_.back().stored_bytes += stored.size();
  return writer_->Append(stored);
}

absl::StatusOr<uint64_t> CopyWriter::Commit() {
  uint64_t packed_bytes = 0;
  if (segments_.size() > 1 ||
      (!segments_.empty() && segments_[0].kind != Segment::Kind::kPlain)) {
    const std::string table = EncodeSegmentTable(segments_);
    RETURN_IF_ERROR(writer_->Append(table));
    packed_bytes = stored_bytes() + table.size();
  }
  RETURN_IF_ERROR(writer_->Commit());
  return packed_bytes;
}

}  // namespace hasrun
