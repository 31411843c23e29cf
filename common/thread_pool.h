#ifndef HASRUN_COMMON_THREAD_POOL_H_
#define HASRUN_COMMON_THREAD_POOL_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hasrun {

// Runs tasks in order of arrival, on threads that it starts as they are needed.
// Its users bound the queue. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(size_t max_threads) : max_threads_(max_threads) {}
  // Runs what is queued first.
  ~ThreadPool();

  void Run(std::function<void()> task);

 private:
  void Work();

  const size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_threads_ = 0;
  bool stopping_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_THREAD_POOL_H_
