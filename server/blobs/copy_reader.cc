#include "server/blobs/copy_reader.h"

#include <algorithm>
#include <utility>

#include "common/hasher.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<std::unique_ptr<CopyReader>> CopyReader::Open(
    std::unique_ptr<BlobReader> stored, uint64_t size_bytes,
    uint64_t packed_bytes) {
  std::vector<Segment> segments = {
      {.size_bytes = size_bytes, .stored_bytes = size_bytes}};
  if (packed_bytes != 0) {
    ASSIGN_OR_RETURN(segments,
                     ReadSegmentTable(*stored, packed_bytes, size_bytes));
  }
  return std::unique_ptr<CopyReader>(
      new CopyReader(std::move(stored), std::move(segments)));
}

std::string CopyReader::path() const {
  const bool plain =
      segments_.size() == 1 && segments_[0].kind == Segment::Kind::kPlain;
  return plain ? stored_->path() : "";
}

const Segment& CopyReader::SegmentAt(uint64_t offset) const {
  return *std::ranges::upper_bound(segments_, offset, {}, &Segment::end);
}

absl::Status CopyReader::Watch(const absl::Status& status) {
  if (status.ok()) return status;
  cursor_ = {};
  return watcher_ ? watcher_(status) : status;
}

absl::Status CopyReader::ReadStored(uint64_t stored_offset,
                                    absl::Span<char> buffer) {
  return Watch(stored_->Read(stored_offset, buffer));
}

absl::Status CopyReader::Read(uint64_t offset, absl::Span<char> buffer) {
  while (!buffer.empty()) {
    const Segment& segment = SegmentAt(offset);
    const absl::Span<char> part = buffer.subspan(0, segment.end() - offset);
    RETURN_IF_ERROR(Watch(ReadWithin(segment, offset, part)));
    offset += part.size();
    buffer.remove_prefix(part.size());
  }
  return absl::OkStatus();
}

absl::Status CopyReader::ReadVerified(const Digest& digest, Take take) {
  Hasher hasher;
  std::string chunk;
  while (hasher.size_bytes() < digest.size_bytes()) {
    chunk.resize(std::min<uint64_t>(limits::kChunkBytes,
                                    digest.size_bytes() - hasher.size_bytes()));
    RETURN_IF_ERROR(Read(hasher.size_bytes(), absl::MakeSpan(chunk)));
    hasher.Update(chunk);
    RETURN_IF_ERROR(take(chunk));
  }
  if (hasher.Finish() == digest) return absl::OkStatus();
  return Watch(absl::DataLossError("its bytes don't match its digest"));
}

absl::Status CopyReader::ReadWithin(const Segment& segment, uint64_t offset,
                                    absl::Span<char> buffer) {
  if (segment.kind == Segment::Kind::kPlain) {
    return stored_->Read(segment.stored_offset + (offset - segment.offset),
                         buffer);
  }
  if (cursor_.segment != &segment || cursor_.offset > offset) {
    cursor_ = {&segment, segment.offset, segment.stored_offset};
    decompressor_.Reset();
  }
  for (std::string skipped; cursor_.offset < offset;) {
    skipped.resize(
        std::min<uint64_t>(limits::kChunkBytes, offset - cursor_.offset));
    RETURN_IF_ERROR(Decode(absl::MakeSpan(skipped)));
  }
  RETURN_IF_ERROR(Decode(buffer));
  if (cursor_.offset < segment.end() ||
      segment.kind == Segment::Kind::kCutFrames) {
    return absl::OkStatus();
  }
  // These frames are also sent on as they are, so a check has to see their end.
  return Decode({});
}

// Fills `buffer`. Given none, decodes the segment's rest, which holds no bytes.
absl::Status CopyReader::Decode(absl::Span<char> buffer) {
  const bool to_end = buffer.empty();
  char excess = 0;
  if (to_end) buffer = {&excess, 1};
  while (!buffer.empty()) {
    const uint64_t left = cursor_.segment->stored_end() - cursor_.stored_offset;
    if (cursor_.unread.empty() && left > 0) {
      input_.resize(std::min<uint64_t>(limits::kChunkBytes, left));
      RETURN_IF_ERROR(
          stored_->Read(cursor_.stored_offset, absl::MakeSpan(input_)));
      cursor_.stored_offset += input_.size();
      cursor_.unread = input_;
    }
    const bool starved = cursor_.unread.empty();
    const auto count = decompressor_.Decompress(cursor_.unread, buffer);
    if (absl::IsInvalidArgument(count.status())) {
      return absl::DataLossError(count.status().message());
    }
    RETURN_IF_ERROR(count.status());
    if (starved && *count == 0) {
      return to_end && !decompressor_.in_frame()
                 ? absl::OkStatus()
                 : absl::DataLossError("a segment is cut short");
    }
    cursor_.offset += *count;
    buffer.remove_prefix(*count);
  }
  return to_end ? absl::DataLossError("a segment is too long")
                : absl::OkStatus();
}

}  // namespace hasrun
