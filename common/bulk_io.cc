#include "common/bulk_io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

using limits::kMiB;

constexpr size_t kBlockBytes = 4096;
// Smaller files are cheap to keep in memory, and many are read again.
constexpr uint64_t kLeastFileBytes = 32 * kMiB;
// A disk is slow if none of so many bytes moved at this rate. A single slow
// transfer may have waited for a core instead.
constexpr double kFastBytesPerSecond = 800e6;
constexpr uint64_t kPatienceBytes = 32 * kMiB;
constexpr uint64_t kWritebackBytes = 8 * kMiB;

bool IsAligned(absl::Span<const char> bytes) {
  return reinterpret_cast<uintptr_t>(bytes.data()) % kBlockBytes == 0 &&
         bytes.size() % kBlockBytes == 0;
}

bool IsCached(int fd, uint64_t offset) {
  const uint64_t page = offset - offset % getpagesize();
  void* mapped =
      mmap(nullptr, 1, PROT_READ, MAP_SHARED, fd, static_cast<off_t>(page));
  if (mapped == MAP_FAILED) return true;
  unsigned char state = 1;
  mincore(mapped, 1, &state);
  munmap(mapped, 1);
  return (state & 1) != 0;
}

}  // namespace

// Aligned by hand, since memalign can't reuse a freed block of the same size.
AlignedBuffer::AlignedBuffer(size_t size_bytes)
    : memory_(new char[size_bytes + kBlockBytes]) {
  void* start = memory_.get();
  size_t room = size_bytes + kBlockBytes;
  span_ = {static_cast<char*>(std::align(kBlockBytes, size_bytes, start, room)),
           size_bytes};
}

CacheBypass::CacheBypass(int fd, uint64_t file_bytes)
    : fd_(fd), pays_(file_bytes >= kLeastFileBytes) {}

bool CacheBypass::Set(bool direct) {
  if (direct == direct_) return direct_;
  const int others = fcntl(fd_, F_GETFL) & ~O_DIRECT;
  if (fcntl(fd_, F_SETFL, direct ? others | O_DIRECT : others) == 0) {
    direct_ = direct;
  } else {
    GiveUp();
  }
  return direct_;
}

void CacheBypass::NoteTransfer(size_t size_bytes, absl::Duration took) {
  const bool fast = static_cast<double>(size_bytes) >=
                    kFastBytesPerSecond * absl::ToDoubleSeconds(took);
  slow_bytes_ = fast ? 0 : slow_bytes_ + size_bytes;
  if (slow_bytes_ >= kPatienceBytes) GiveUp();
}

absl::StatusOr<size_t> BulkReader::Read(uint64_t offset,
                                        absl::Span<char> buffer) {
  if (bypass_.Set(bypass_.pays() && !IsCached(bypass_.fd(), offset))) {
    const absl::Time start = absl::Now();
    absl::StatusOr<size_t> count = ReadDirectly(offset, buffer);
    bypass_.NoteTransfer(buffer.size(), absl::Now() - start);
    if (count.ok()) return count;
    // Its blocks may be larger than ours.
    bypass_.GiveUp();
    bypass_.Set(false);
  }
  return ReadAt(bypass_.fd(), offset, buffer);
}

absl::StatusOr<size_t> BulkReader::ReadDirectly(uint64_t offset,
                                                absl::Span<char> buffer) {
  const size_t lead = offset % kBlockBytes;
  if (lead == 0 && IsAligned(buffer)) {
    return ReadAt(bypass_.fd(), offset, buffer);
  }
  const size_t size_bytes =
      (lead + buffer.size() + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  if (blocks_.span().size() < size_bytes) blocks_ = AlignedBuffer(size_bytes);
  ASSIGN_OR_RETURN(
      const size_t count,
      ReadAt(bypass_.fd(), offset - lead, blocks_.span().first(size_bytes)));
  return absl::string_view(blocks_.span().data(), count)
      .copy(buffer.data(), buffer.size(), std::min(lead, count));
}

absl::Status BulkWriter::Append(absl::string_view bytes) {
  while (!bytes.empty()) {
    if (held_bytes_ == 0 &&
        (!bypass_.pays() || (IsAligned(bytes) && bytes.size() >= kMiB / 2))) {
      return Write(bytes);
    }
    if (blocks_.span().empty()) blocks_ = AlignedBuffer(kMiB);
    const absl::Span<char> room = blocks_.span().subspan(held_bytes_);
    const size_t count = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(count);
    held_bytes_ += count;
    if (count == room.size()) RETURN_IF_ERROR(Finish());
  }
  return absl::OkStatus();
}

absl::Status BulkWriter::Finish() {
  return Write({blocks_.span().data(), std::exchange(held_bytes_, 0)});
}

absl::Status BulkWriter::Write(absl::string_view bytes) {
  const int fd = bypass_.fd();
  written_bytes_ += bytes.size();
  if (bypass_.Set(bypass_.pays() && IsAligned(bytes))) {
    const absl::Time start = absl::Now();
    absl::Status status = WriteAll(fd, bytes);
    bypass_.NoteTransfer(bytes.size(), absl::Now() - start);
    if (!absl::IsInvalidArgument(status)) return status;
    // Its blocks are larger than ours.
    bypass_.GiveUp();
    bypass_.Set(false);
    lseek(fd, static_cast<off_t>(written_bytes_ - bytes.size()), SEEK_SET);
  }
  RETURN_IF_ERROR(WriteAll(fd, bytes));
  if (sync_ == Sync::kFollows &&
      written_bytes_ - started_bytes_ >= kWritebackBytes) {
    // The final sync reports any error.
    sync_file_range(fd, static_cast<off_t>(started_bytes_),
                    static_cast<off_t>(written_bytes_ - started_bytes_),
                    SYNC_FILE_RANGE_WRITE);
    started_bytes_ = written_bytes_;
  }
  return absl::OkStatus();
}

}  // namespace hasrun
