#include "client/src/base/chunk_worker.h"

namespace hasrun {
namespace {

constexpr size_t kWaitingChunks = 4;

}  // namespace

absl::Status ChunkWorker::Add(std::string& chunk) {
  if (!thread_.joinable()) {
    if (added_bytes_ < inline_bytes_) {
      added_bytes_ += chunk.size();
      return work_(chunk);
    }
    thread_ = std::thread([this] { Drain(); });
  }
  const auto can_go_on = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return waiting_.size() < kWaitingChunks || !failure_.ok();
  };
  const absl::MutexLock lock(&mu_, absl::Condition(&can_go_on));
  waiting_.emplace_back().swap(chunk);
  if (!spent_.empty()) {
    chunk.swap(spent_.back());
    spent_.pop_back();
  }
  return failure_;
}

absl::Status ChunkWorker::Finish() {
  {
    const absl::MutexLock lock(&mu_);
    finished_ = true;
  }
  if (thread_.joinable()) thread_.join();
  const absl::MutexLock lock(&mu_);
  return failure_;
}

void ChunkWorker::Drain() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return finished_ || !waiting_.empty();
  };
  std::string chunk;
  absl::Status status;
  while (status.ok()) {
    {
      const absl::MutexLock lock(&mu_, absl::Condition(&has_news));
      if (waiting_.empty()) return;
      spent_.push_back(std::exchange(chunk, std::move(waiting_.front())));
      waiting_.pop_front();
    }
    status = work_(chunk);
  }
  const absl::MutexLock lock(&mu_);
  failure_ = std::move(status);
}

}  // namespace hasrun
