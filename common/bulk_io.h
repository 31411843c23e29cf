// Large files, read and written past the page cache while the disk is fast.
// Filling that cache costs more processor time than such a disk takes, and
// pushes out what is used more. On a slow disk it is the other way round.
#ifndef HASRUN_COMMON_BULK_IO_H_
#define HASRUN_COMMON_BULK_IO_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace hasrun {

// Uninitialised memory that a disk can fill or drain where it is.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(size_t size_bytes);

  absl::Span<char> span() const { return span_; }

 private:
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would fill it with zeros.
  std::unique_ptr<char[]> memory_;
  absl::Span<char> span_;
};

// Whether a descriptor should have O_DIRECT. It borrows the descriptor, and may
// leave that flag on it.
class CacheBypass {
 public:
  CacheBypass(int fd, uint64_t file_bytes);

  int fd() const { return fd_; }
  // Once false, it stays so.
  bool pays() const { return pays_; }
  // Returns whether the descriptor has the flag now.
  bool Set(bool direct);
  void NoteTransfer(size_t size_bytes, absl::Duration took);
  void GiveUp() { pays_ = false; }

 private:
  const int fd_;
  bool pays_;
  bool direct_ = false;
  // Since the last transfer that was fast.
  uint64_t slow_bytes_ = 0;
};

// Fastest with aligned offsets and buffers. For one thread at a time.
class BulkReader {
 public:
  BulkReader(int fd, uint64_t file_bytes) : bypass_(fd, file_bytes) {}

  // As ReadAt.
  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer);

 private:
  absl::StatusOr<size_t> ReadDirectly(uint64_t offset, absl::Span<char> buffer);

  CacheBypass bypass_;
  AlignedBuffer blocks_;
};

// Fills an empty file. Fastest with aligned buffers. For one thread at a time.
class BulkWriter {
 public:
  // If one follows, the disk works meanwhile, which keeps that sync short.
  enum class Sync { kFollows, kNone };

  // `file_bytes` needn't be exact.
  BulkWriter(int fd, uint64_t file_bytes, Sync sync)
      : bypass_(fd, file_bytes), sync_(sync) {}

  absl::Status Append(absl::string_view bytes);
  // Writes what was held back. Nothing may be appended after it.
  absl::Status Finish();

 private:
  absl::Status Write(absl::string_view bytes);

  CacheBypass bypass_;
  const Sync sync_;
  AlignedBuffer blocks_;
  size_t held_bytes_ = 0;
  uint64_t written_bytes_ = 0;
  uint64_t started_bytes_ = 0;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_BULK_IO_H_
