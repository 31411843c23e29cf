#ifndef HASRUN_SERVER_BLOBS_BLOB_STORE_H_
#define HASRUN_SERVER_BLOBS_BLOB_STORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hasrun/digest.h"

namespace hasrun {

// Names one upload's copy of a blob. No name is used twice, so a late delete
// can't hit a new upload.
struct CopyName {
  static CopyName New(const Digest& digest);
  // "HASH-SIZE-ID"
  static std::optional<CopyName> Parse(absl::string_view text);
  std::string ToString() const;

  // No copy is longer.
  uint64_t most_bytes() const {
    return digest.size_bytes() + digest.size_bytes() / 100;
  }

  Digest digest;
  uint64_t copy_id = 0;

  friend bool operator==(const CopyName&, const CopyName&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const CopyName& name) {
    return State::combine(std::move(state), name.digest, name.copy_id);
  }
};

// For one thread at a time. Destroying it before Commit discards the bytes.
class BlobWriter {
 public:
  virtual ~BlobWriter() = default;

  // After an error the writer is of no more use.
  virtual absl::Status Append(absl::string_view bytes) = 0;
  // After OK the copy can be opened, and outlives a power cut.
  virtual absl::Status Commit() = 0;
};

// Goes on working if this store removes its copy. For one thread at a time.
class BlobReader {
 public:
  virtual ~BlobReader() = default;

  // Fills `buffer`, which must end within the copy. DataLoss if it can't.
  virtual absl::Status Read(uint64_t offset, absl::Span<char> buffer) = 0;
  // The absolute path of a file on this machine with the whole copy, or empty.
  virtual std::string path() const = 0;
};

// The disk of this machine that a blob store uses.
struct LocalDisk {
  uint64_t DefaultMinFreeBytes() const;

  uint64_t size_bytes = 0;
  uint64_t free_bytes = 0;
  // What the store takes of it besides its copies.
  uint64_t overhead_bytes = 0;
};

// Without overhead.
absl::StatusOr<LocalDisk> MeasureLocalDisk(const std::string& directory);

// Copies of large blobs, as opaque bytes: a copy may be compressed, so it may
// be shorter than its digest says or up to 1% longer, and its size is known
// only at Commit. The store neither verifies copies nor knows who may read
// them. Thread-safe; calls may wait on disk. ResourceExhausted means no room.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  virtual absl::StatusOr<std::unique_ptr<BlobWriter>> Create(
      const CopyName& name) = 0;
  // DataLoss if the copy is gone or hasn't `size_bytes`. Any other error says
  // nothing about the copy.
  virtual absl::StatusOr<std::unique_ptr<BlobReader>> Open(
      const CopyName& name, uint64_t size_bytes) = 0;
  // The same, past any cache: for checking that the copy itself is sound.
  virtual absl::StatusOr<std::unique_ptr<BlobReader>> OpenOriginal(
      const CopyName& name, uint64_t size_bytes) {
    return Open(name, size_bytes);
  }
  // Removes a copy, finished or not. OK if it is absent.
  virtual absl::Status Remove(const CopyName& name) = 0;
  // Removes a damaged copy, but keeps its bytes for an operator to look at.
  virtual absl::Status SetAside(const CopyName& name) = 0;
  // Deletes what was set aside.
  virtual absl::Status DiscardSetAside() = 0;
  virtual absl::StatusOr<LocalDisk> MeasureDisk() = 0;
  // If so, the copies take none of that disk, and listing them is slow.
  virtual bool in_bucket() const { return false; }
  // Visits every copy, unfinished ones too, a batch at a time.
  virtual absl::Status List(
      absl::FunctionRef<absl::Status(absl::Span<const CopyName>)> visit) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BLOB_STORE_H_
