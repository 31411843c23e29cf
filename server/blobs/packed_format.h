// A packed copy: segments, each plain or zstd, and then a table of them.
// docs/formats.md describes it.
#ifndef HASRUN_SERVER_BLOBS_PACKED_FORMAT_H_
#define HASRUN_SERVER_BLOBS_PACKED_FORMAT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/limits.h"
#include "server/blobs/blob_store.h"

namespace hasrun {

// No compressed segment holds less, which keeps the table small.
inline constexpr size_t kLeastSegmentBytes = 64 * limits::kKiB;

// Can be read without any other.
struct Segment {
  enum class Kind : char {
    kPlain = 'p',
    // Whole zstd frames, which can be sent on as they are.
    kFrames = 'z',
    // The last of its frames breaks off, but holds the segment's bytes.
    kCutFrames = 'c',
  };

  Kind kind = Kind::kPlain;
  // In the blob.
  uint64_t offset = 0;
  uint64_t size_bytes = 0;
  // In the copy.
  uint64_t stored_offset = 0;
  uint64_t stored_bytes = 0;

  uint64_t end() const { return offset + size_bytes; }
  uint64_t stored_end() const { return stored_offset + stored_bytes; }
};

std::string EncodeSegmentTable(absl::Span<const Segment> segments);

// The segments of a copy of `packed_bytes`, which together hold a blob of
// `size_bytes`. DataLoss if they don't.
absl::StatusOr<std::vector<Segment>> ReadSegmentTable(BlobReader& copy,
                                                      uint64_t packed_bytes,
                                                      uint64_t size_bytes);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_PACKED_FORMAT_H_
