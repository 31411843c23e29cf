#ifndef HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_
#define HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/src/base/chunk_worker.h"
#include "common/hasher.h"

namespace hasrun {

// Sees a stream's chunks in order, but not always on the caller's thread.
using ChunkVisitor = absl::FunctionRef<absl::Status(absl::string_view)>;

// Shows a stream to a visitor and hashes it. In a long one, both overlap with
// the caller's getting the next chunks.
class ChunkHasher {
 public:
  // What `visit` refers to must outlive this.
  explicit ChunkHasher(ChunkVisitor visit);

  // As ChunkWorker's. The errors are the visitor's.
  absl::Status Add(std::string& chunk) { return visiting_.Add(chunk); }
  absl::StatusOr<Digest> Finish();

 private:
  Hasher hasher_;
  ChunkWorker hashing_;
  ChunkWorker visiting_;
};

enum class Rereading {
  kLikely,
  // A large file then needn't enter the page cache.
  kUnlikely,
};

// Hashes a file of about `size_bytes` from its start to its end, and shows
// each chunk to `visit`.
absl::StatusOr<Digest> HashChunks(int fd, uint64_t size_bytes,
                                  ChunkVisitor visit,
                                  Rereading rereading = Rereading::kLikely);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_
