#ifndef HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_
#define HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_

#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/hasher.h"

namespace hasrun {

// Hashes a long stream on a thread of its own, in bounded memory, while the
// caller reads and writes the next chunks. For one calling thread.
class ChunkHasher {
 public:
  ChunkHasher() = default;
  ~ChunkHasher() { Finish(); }

  // Takes the bytes, and leaves a spent buffer in `chunk` to fill again.
  void Add(std::string& chunk) ABSL_LOCKS_EXCLUDED(mu_);
  Digest Finish() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Drain() ABSL_LOCKS_EXCLUDED(mu_);

  Hasher hasher_;
  std::thread thread_;
  absl::Mutex mu_;
  std::deque<std::string> waiting_ ABSL_GUARDED_BY(mu_);
  std::vector<std::string> spent_ ABSL_GUARDED_BY(mu_);
  bool finished_ ABSL_GUARDED_BY(mu_) = false;
};

enum class Rereading {
  kLikely,
  // A large file then needn't enter the page cache.
  kUnlikely,
};

// Hashes a file of about `size_bytes` from its start to its end, and shows
// each chunk to `visit`.
absl::StatusOr<Digest> HashChunks(
    int fd, uint64_t size_bytes,
    absl::FunctionRef<absl::Status(absl::string_view)> visit,
    Rereading rereading = Rereading::kLikely);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_CHUNK_HASHER_H_
