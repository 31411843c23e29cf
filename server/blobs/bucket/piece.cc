#include "server/blobs/bucket/piece.h"

#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "common/status.h"

namespace hasrun {
namespace {

constexpr uint64_t kBlockBytes = uint64_t{32} << 10;

uint64_t BlocksOf(uint64_t size_bytes) {
  return (size_bytes + kBlockBytes - 1) / kBlockBytes;
}

absl::Status Damaged() {
  return absl::DataLossError("a local copy is damaged");
}

}  // namespace

struct Piece::OpenBlock {
  OpenBlock() { XXH3_64bits_reset(&state); }
  XXH3_state_t state{};
};

uint64_t Piece::FileBytes(uint64_t size_bytes) {
  return size_bytes + BlocksOf(size_bytes) * sizeof(uint64_t);
}

Piece::Piece(std::string name, Descriptor file, std::shared_ptr<void> room)
    : name_(std::move(name)),
      seed_(XXH3_64bits(name_.data(), name_.size())),
      room_(std::move(room)),
      file_(std::move(file)) {}

Piece::~Piece() = default;

absl::Status Piece::Append(absl::string_view bytes) {
  RETURN_IF_ERROR(WriteAll(file_.get(), bytes));
  while (!bytes.empty()) {
    if (!open_block_) open_block_ = std::make_unique<OpenBlock>();
    const size_t count = std::min<uint64_t>(
        bytes.size(), kBlockBytes - size_bytes_ % kBlockBytes);
    XXH3_64bits_update(&open_block_->state, bytes.data(), count);
    bytes.remove_prefix(count);
    size_bytes_ += count;
    if (size_bytes_ % kBlockBytes == 0) Seal();
  }
  return absl::OkStatus();
}

void Piece::Clear() {
  lseek(file_.get(), 0, SEEK_SET);
  size_bytes_ = 0;
  checksums_.clear();
  open_block_.reset();
}

void Piece::Seal() {
  if (!open_block_) return;
  checksums_.push_back(XXH3_64bits_digest(&open_block_->state) ^
                       (seed_ + checksums_.size()));
  open_block_.reset();
}

absl::Status Piece::Save() const {
  RETURN_IF_ERROR(
      WriteAll(file_.get(), {reinterpret_cast<const char*>(checksums_.data()),
                             checksums_.size() * sizeof(uint64_t)}));
  // More may have been allocated than came.
  if (ftruncate(file_.get(), static_cast<off_t>(FileBytes(size_bytes_))) != 0) {
    return ERRNO_ERROR("saving a local copy");
  }
  return absl::OkStatus();
}

absl::Status Piece::Load(uint64_t size_bytes) {
  size_bytes_ = size_bytes;
  checksums_.resize(BlocksOf(size_bytes));
  const absl::Span<char> table(reinterpret_cast<char*>(checksums_.data()),
                               checksums_.size() * sizeof(uint64_t));
  const bool whole =
      std::cmp_equal(lseek(file_.get(), 0, SEEK_END), FileBytes(size_bytes)) &&
      ReadAt(file_.get(), size_bytes, table).value_or(0) == table.size();
  return whole ? absl::OkStatus() : Damaged();
}

absl::Status Piece::Read(uint64_t offset, absl::Span<char> buffer) const {
  if (offset + buffer.size() > size_bytes_) return Damaged();
  while (!buffer.empty()) {
    const uint64_t skipped = offset % kBlockBytes;
    size_t count = buffer.size() - buffer.size() % kBlockBytes;
    if (skipped == 0 && count > 0) {
      RETURN_IF_ERROR(ReadBlocks(offset, buffer.first(count)));
    } else {
      std::string block(std::min(kBlockBytes, size_bytes_ - (offset - skipped)),
                        '\0');
      RETURN_IF_ERROR(ReadBlocks(offset - skipped, absl::MakeSpan(block)));
      count = block.copy(buffer.data(), buffer.size(), skipped);
    }
    offset += count;
    buffer.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status Piece::ReadBlocks(uint64_t offset, absl::Span<char> buffer) const {
  if (ReadAt(file_.get(), offset, buffer).value_or(0) != buffer.size())
    return Damaged();
  for (size_t at = 0; at < buffer.size(); at += kBlockBytes) {
    const absl::Span<char> block = buffer.subspan(at, kBlockBytes);
    const uint64_t number = (offset + at) / kBlockBytes;
    if ((XXH3_64bits(block.data(), block.size()) ^ (seed_ + number)) !=
        checksums_[number]) {
      return Damaged();
    }
  }
  return absl::OkStatus();
}

}  // namespace hasrun
