// From the messages of an upload's stream to pieces that are worth a thread's
// while, in bounded memory whatever the messages hold.
#ifndef HASRUN_SERVER_CACHE_INTAKE_H_
#define HASRUN_SERVER_CACHE_INTAKE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "common/bulk_io.h"
#include "common/compression.h"
#include "server/blobs/copy_writer.h"

namespace hasrun {

// The next bytes of a blob.
class BlobPiece {
 public:
  explicit BlobPiece(size_t capacity_bytes) : memory_(capacity_bytes) {}

  absl::string_view plain() const {
    return {memory_.span().data(), size_bytes_};
  }
  absl::Span<char> room() { return memory_.span().subspan(size_bytes_); }
  // Says that so much more of `room` is filled.
  void Grow(size_t count) { size_bytes_ += count; }

  ArrivedFrames frames;

 private:
  AlignedBuffer memory_;
  size_t size_bytes_ = 0;
};

// What one message holds of a blob, in as many parts as it lies in memory.
struct Payload {
  std::vector<absl::string_view> parts;
  // Whether it is the next of a stream of zstd frames. Plain bytes may come
  // only between frames.
  bool zstd = false;

  size_t size_bytes() const;
};

// For one thread at a time.
class Intake {
 public:
  // What the blob still lacks.
  explicit Intake(uint64_t expected_bytes) : expected_bytes_(expected_bytes) {}

  // Whether it has done all that it can with the last payload.
  bool hungry() const { return hungry_; }
  // Only when hungry. The bytes must stay in place until it is again.
  void Push(Payload payload);
  // Says that no payload follows the last.
  void Close();
  // Null when hungry. InvalidArgument if the bytes are malformed or too many.
  absl::StatusOr<std::unique_ptr<BlobPiece>> Next();

  // InvalidArgument unless all bytes have come, and no frame is unfinished.
  absl::Status CheckComplete() const;

 private:
  // Both return whether the piece in hand is ready.
  absl::StatusOr<bool> Gather();
  absl::StatusOr<bool> Decode(absl::string_view& input);

  uint64_t expected_bytes_;
  // The next is last.
  std::vector<absl::string_view> parts_;
  bool zstd_ = false;
  // A piece that holds more doesn't wait for the next payload.
  size_t flush_above_bytes_ = SIZE_MAX;
  bool closed_ = false;
  bool hungry_ = true;
  Decompressor decompressor_;
  // Whether it may hold output for which the last piece had no room.
  bool backlog_ = false;
  std::unique_ptr<BlobPiece> piece_;
  bool piece_is_zstd_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_INTAKE_H_
