#ifndef HASRUN_SERVER_BLOBS_COPY_READER_H_
#define HASRUN_SERVER_BLOBS_COPY_READER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/compression.h"
#include "server/blobs/blob_store.h"
#include "server/blobs/packed_format.h"

namespace hasrun {

// Reads a blob's plain bytes from its copy, packed or not. Reading in order is
// cheapest. DataLoss means that the copy is damaged.
class CopyReader final : public BlobReader {
 public:
  // Gives the error to report for one that a read met.
  using Watcher = std::function<absl::Status(const absl::Status&)>;

  // `packed_bytes` is 0 for a plain copy.
  static absl::StatusOr<std::unique_ptr<CopyReader>> Open(
      std::unique_ptr<BlobReader> stored, uint64_t size_bytes,
      uint64_t packed_bytes);

  void set_watcher(Watcher watcher) { watcher_ = std::move(watcher); }

  absl::Status Read(uint64_t offset, absl::Span<char> buffer) override;
  // Empty for a packed copy.
  std::string path() const override;

  using Take = absl::FunctionRef<absl::Status(absl::string_view)>;
  // Passes on all of the plain bytes, and verifies them at the end.
  absl::Status ReadVerified(const Digest& digest, Take take);

  // `offset` must be within the blob.
  const Segment& SegmentAt(uint64_t offset) const;
  // The copy's own bytes.
  absl::Status ReadStored(uint64_t stored_offset, absl::Span<char> buffer);

 private:
  // How far a compressed segment has been decoded.
  struct Cursor {
    const Segment* segment = nullptr;
    uint64_t offset = 0;
    uint64_t stored_offset = 0;
    // What is left of `input_`.
    absl::string_view unread;
  };

  CopyReader(std::unique_ptr<BlobReader> stored, std::vector<Segment> segments)
      : stored_(std::move(stored)), segments_(std::move(segments)) {}

  absl::Status Watch(const absl::Status& status);
  absl::Status ReadWithin(const Segment& segment, uint64_t offset,
                          absl::Span<char> buffer);
  absl::Status Decode(absl::Span<char> buffer);

  const std::unique_ptr<BlobReader> stored_;
  const std::vector<Segment> segments_;
  Watcher watcher_;
  Decompressor decompressor_;
  std::string input_;
  Cursor cursor_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_COPY_READER_H_
