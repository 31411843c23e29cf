#include "server/blobs/packed_format.h"

#include "common/encoding.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::string_view kMark = "hasrun packed 1\n";
constexpr uint64_t kRowBytes = 1 + 8 + 8;
constexpr uint64_t kFooterBytes = 8 + kMark.size();

absl::Status Malformed() {
  return absl::DataLossError("its table of segments is malformed");
}

// The `count` bytes before `end`.
absl::StatusOr<std::string> ReadBefore(BlobReader& copy, uint64_t end,
                                       uint64_t count) {
  if (count > end) return Malformed();
  std::string bytes(count, '\0');
  RETURN_IF_ERROR(copy.Read(end - count, absl::MakeSpan(bytes)));
  return bytes;
}

bool IsWellFormed(const Segment& segment) {
  using enum Segment::Kind;
  return segment.size_bytes > 0 &&
         (segment.kind == kPlain
              ? segment.size_bytes == segment.stored_bytes
              : segment.kind == kFrames || segment.kind == kCutFrames);
}

}  // namespace

std::string EncodeSegmentTable(absl::Span<const Segment> segments) {
  std::string table;
  for (const Segment& segment : segments) {
    table.push_back(static_cast<char>(segment.kind));
    AppendUint64(segment.size_bytes, table);
    AppendUint64(segment.stored_bytes, table);
  }
  AppendUint64(segments.size(), table);
  absl::StrAppend(&table, kMark);
  return table;
}

absl::StatusOr<std::vector<Segment>> ReadSegmentTable(BlobReader& copy,
                                                      uint64_t packed_bytes,
                                                      uint64_t size_bytes) {
  ASSIGN_OR_RETURN(const std::string footer,
                   ReadBefore(copy, packed_bytes, kFooterBytes));
  ASSIGN_OR_RETURN(const uint64_t count, Decoder(footer).ReadUint64());
  // No two plain segments are neighbours.
  if (footer.substr(8) != kMark ||
      count > 2 * (size_bytes / kLeastSegmentBytes) + 1) {
    return Malformed();
  }
  const uint64_t table_end = packed_bytes - kFooterBytes;
  ASSIGN_OR_RETURN(const std::string table,
                   ReadBefore(copy, table_end, count * kRowBytes));
  const uint64_t stored_bytes = table_end - table.size();
  std::vector<Segment> segments;
  segments.reserve(count);
  Segment last;
  for (Decoder rows(table); !rows.done();) {
    Segment segment{.offset = last.end(), .stored_offset = last.stored_end()};
    ASSIGN_OR_RETURN(const char kind, rows.ReadByte());
    segment.kind = static_cast<Segment::Kind>(kind);
    ASSIGN_OR_RETURN(segment.size_bytes, rows.ReadUint64());
    ASSIGN_OR_RETURN(segment.stored_bytes, rows.ReadUint64());
    if (!IsWellFormed(segment) ||
        segment.size_bytes > size_bytes - segment.offset ||
        segment.stored_bytes > stored_bytes - segment.stored_offset) {
      return Malformed();
    }
    last = segments.emplace_back(segment);
  }
  if (last.end() != size_bytes || last.stored_end() != stored_bytes) {
    return Malformed();
  }
  return segments;
}

}  // namespace hasrun
