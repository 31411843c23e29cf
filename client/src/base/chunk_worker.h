#ifndef HASRUN_CLIENT_SRC_BASE_CHUNK_WORKER_H_
#define HASRUN_CLIENT_SRC_BASE_CHUNK_WORKER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace hasrun {

// Works through a stream's chunks in order, on a thread of its own and in
// bounded memory, while the caller gets the next. For one caller at a time.
class ChunkWorker {
 public:
  // It may swap the chunk for another buffer. After an error it gets no more.
  using Work = std::function<absl::Status(std::string&)>;

  // The first `inline_bytes` aren't worth a thread.
  ChunkWorker(uint64_t inline_bytes, Work work)
      : inline_bytes_(inline_bytes), work_(std::move(work)) {}
  ~ChunkWorker() { Finish().IgnoreError(); }

  // Takes the bytes, and leaves a spent buffer in `chunk` to fill again. An
  // error may be an earlier chunk's. Add nothing after one.
  absl::Status Add(std::string& chunk) ABSL_LOCKS_EXCLUDED(mu_);
  absl::Status Finish() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Drain() ABSL_LOCKS_EXCLUDED(mu_);

  const uint64_t inline_bytes_;
  const Work work_;
  uint64_t added_bytes_ = 0;
  std::thread thread_;
  absl::Mutex mu_;
  std::deque<std::string> waiting_ ABSL_GUARDED_BY(mu_);
  std::vector<std::string> spent_ ABSL_GUARDED_BY(mu_);
  bool finished_ ABSL_GUARDED_BY(mu_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_CHUNK_WORKER_H_
