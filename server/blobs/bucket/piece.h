#ifndef HASRUN_SERVER_BLOBS_BUCKET_PIECE_H_
#define HASRUN_SERVER_BLOBS_BUCKET_PIECE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/files.h"

namespace hasrun {

// Up to kBytes of a copy, in a file that is never synced, and so has a checksum
// for each block. One thread fills and seals it; then any may read it.
class Piece {
 public:
  static constexpr uint64_t kBytes = uint64_t{8} << 20;

  // Of the file of a saved piece.
  static uint64_t FileBytes(uint64_t size_bytes);

  // An empty one. It keeps `room` alive.
  Piece(std::string name, Descriptor file, std::shared_ptr<void> room);
  ~Piece();

  absl::Status Append(absl::string_view bytes);
  void Clear();
  void Seal();

  // Puts a sealed piece's checksums after its bytes.
  absl::Status Save() const;
  // Takes an empty one to be what an earlier piece saved in its file.
  absl::Status Load(uint64_t size_bytes);

  // DataLoss unless these are the bytes that were appended under this name.
  absl::Status Read(uint64_t offset, absl::Span<char> buffer) const;

  const std::string& name() const { return name_; }
  uint64_t size_bytes() const { return size_bytes_; }
  const std::shared_ptr<void>& room() const { return room_; }

 private:
  struct OpenBlock;

  absl::Status ReadBlocks(uint64_t offset, absl::Span<char> buffer) const;

  const std::string name_;
  const uint64_t seed_;
  const std::shared_ptr<void> room_;
  const Descriptor file_;
  uint64_t size_bytes_ = 0;
  std::vector<uint64_t> checksums_;
  std::unique_ptr<OpenBlock> open_block_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_PIECE_H_
