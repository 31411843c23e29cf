#include "client/src/base/chunk_hasher.h"

#include <algorithm>
#include <utility>

#include "common/bulk_io.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// Starting a thread costs more than it saves on less than this.
constexpr uint64_t kInlineBytes = limits::kMiB;
constexpr size_t kWaitingChunks = 8;

}  // namespace

void ChunkHasher::Add(std::string& chunk) {
  if (!thread_.joinable()) {
    if (hasher_.size_bytes() < kInlineBytes) return hasher_.Update(chunk);
    thread_ = std::thread([this] { Drain(); });
  }
  const auto has_room = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return waiting_.size() < kWaitingChunks;
  };
  const absl::MutexLock lock(&mu_, absl::Condition(&has_room));
  waiting_.emplace_back().swap(chunk);
  if (!spent_.empty()) {
    chunk.swap(spent_.back());
    spent_.pop_back();
  }
}

Digest ChunkHasher::Finish() {
  if (thread_.joinable()) {
    {
      const absl::MutexLock lock(&mu_);
      finished_ = true;
    }
    thread_.join();
  }
  return hasher_.Finish();
}

void ChunkHasher::Drain() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return finished_ || !waiting_.empty();
  };
  std::string chunk;
  while (true) {
    {
      const absl::MutexLock lock(&mu_, absl::Condition(&has_news));
      if (waiting_.empty()) return;
      spent_.push_back(std::exchange(chunk, std::move(waiting_.front())));
      waiting_.pop_front();
    }
    hasher_.Update(chunk);
  }
}

absl::StatusOr<Digest> HashChunks(
    int fd, uint64_t size_bytes,
    absl::FunctionRef<absl::Status(absl::string_view)> visit,
    Rereading rereading) {
  // One more byte than expected, so that a small file ends in its first chunk.
  const size_t chunk_bytes =
      std::clamp<uint64_t>(size_bytes + 1, 4096, limits::kChunkBytes);
  BulkReader reader(fd, rereading == Rereading::kUnlikely ? size_bytes : 0);
  ChunkHasher hasher;
  std::string chunk;
  for (uint64_t offset = 0;; offset += chunk_bytes) {
    chunk.resize(chunk_bytes);
    ASSIGN_OR_RETURN(const size_t count,
                     reader.Read(offset, absl::MakeSpan(chunk)));
    chunk.resize(count);
    RETURN_IF_ERROR(visit(chunk));
    hasher.Add(chunk);
    if (count < chunk_bytes) return hasher.Finish();
  }
}

}  // namespace hasrun
