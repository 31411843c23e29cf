#include "client/src/base/chunk_hasher.h"

#include <algorithm>

#include "common/bulk_io.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {

ChunkHasher::ChunkHasher(ChunkVisitor visit)
    : hashing_(limits::kMiB,
               [this](std::string& chunk) {
                 hasher_.Update(chunk);
                 return absl::OkStatus();
               }),
      visiting_(16 * limits::kMiB, [this, visit](std::string& chunk) {
        RETURN_IF_ERROR(visit(chunk));
        return hashing_.Add(chunk);
      }) {}

absl::StatusOr<Digest> ChunkHasher::Finish() {
  RETURN_IF_ERROR(visiting_.Finish());
  RETURN_IF_ERROR(hashing_.Finish());
  return hasher_.Finish();
}

absl::StatusOr<Digest> HashChunks(int fd, uint64_t size_bytes,
                                  ChunkVisitor visit, Rereading rereading) {
  // One more byte than expected, so that a small file ends in its first chunk.
  const size_t chunk_bytes =
      std::clamp<uint64_t>(size_bytes + 1, 4096, limits::kChunkBytes);
  BulkReader reader(fd, rereading == Rereading::kUnlikely ? size_bytes : 0);
  ChunkHasher hasher(visit);
  std::string chunk;
  for (uint64_t offset = 0;; offset += chunk_bytes) {
    chunk.resize(chunk_bytes);
    ASSIGN_OR_RETURN(const size_t count,
                     reader.Read(offset, absl::MakeSpan(chunk)));
    chunk.resize(count);
    RETURN_IF_ERROR(hasher.Add(chunk));
    if (count < chunk_bytes) return hasher.Finish();
  }
}

}  // namespace hasrun
