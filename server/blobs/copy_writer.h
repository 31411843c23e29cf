#ifndef HASRUN_SERVER_BLOBS_COPY_WRITER_H_
#define HASRUN_SERVER_BLOBS_COPY_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "common/compression.h"
#include "common/pacer.h"
#include "server/blobs/blob_store.h"
#include "server/blobs/packed_format.h"

namespace hasrun {

// The zstd that a piece of a blob arrived as, if it did. From a piece that
// starts a frame on, that of consecutive pieces decodes to those pieces.
struct ArrivedFrames {
  std::string bytes;
  bool start_a_frame = false;
  bool end_a_frame = false;
};

// Writes a blob's copy: packed if any of it is worth compressing, and otherwise
// plain. For one thread at a time.
class CopyWriter {
 public:
  CopyWriter(std::unique_ptr<BlobWriter> writer, Compression setting, Link link)
      : writer_(std::move(writer)), setting_(setting), pacer_(setting, link) {}

  // Takes a piece of at most limits::kChunkBytes, and keeps its `frames` in its
  // place if they pay. After an error the writer is of no more use.
  absl::Status Append(absl::string_view plain,
                      const ArrivedFrames& frames = {});
  // As BlobWriter's. Returns the size of a packed copy, and 0 for a plain one.
  absl::StatusOr<uint64_t> Commit();

  // Whether it has kept any frames that arrived.
  bool has_foreign_frames() const { return has_foreign_frames_; }
  uint64_t stored_bytes() const {
    return segments_.empty() ? 0 : segments_.back().stored_end();
  }

 private:
  bool Starts(absl::string_view plain, const ArrivedFrames& frames) const;
  bool Continues(absl::string_view plain, const ArrivedFrames& frames) const;
  absl::Status AppendPlain(absl::string_view plain);
  void StartSegment(Segment::Kind kind);
  absl::Status Extend(uint64_t plain_bytes, absl::string_view stored);

  const std::unique_ptr<BlobWriter> writer_;
  const Compression setting_;
  Pacer pacer_;
  absl::Time idle_since_ = absl::Now();
  Compressor compressor_;
  std::string frame_;
  std::vector<Segment> segments_;
  // Whether the last segment holds all of the frame that is arriving, so far.
  bool keeping_ = false;
  bool has_foreign_frames_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_COPY_WRITER_H_
