#include "common/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

namespace hasrun {

size_t UsableCores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  return std::clamp(CPU_COUNT(&allowed), 1, 16);
}

absl::Status ParallelFor(size_t count, size_t threads,
                         absl::FunctionRef<absl::Status(size_t)> work) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  absl::Status first_error;
  const auto drain = [&] {
    for (size_t i = next++; i < count && !failed; i = next++) {
      absl::Status status = work(i);
      if (!status.ok() && !failed.exchange(true)) {
        first_error = std::move(status);
      }
    }
  };
  std::vector<std::thread> others;
  for (size_t i = 1; i < std::min(threads, count); ++i) {
    others.emplace_back(drain);
  }
  drain();
  for (std::thread& thread : others) thread.join();
  return first_error;
}

}  // namespace hasrun
