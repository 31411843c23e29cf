#include "client/src/staging/batches.h"

#include <algorithm>

#include "common/parallel.h"

namespace hasrun {

absl::Status TransferInBatches(
    absl::Span<const Digest> digests,
    absl::FunctionRef<absl::Status(size_t first, size_t count)> transfer) {
  // Few enough that tiny files, too, spread over the threads.
  constexpr size_t kItems = 1000;
  std::vector<size_t> starts;
  uint64_t size_bytes = 0;
  for (size_t i = 0; i < digests.size(); ++i) {
    if (i == 0 || i - starts.back() == kItems || IsStreamed(digests[i]) ||
        IsStreamed(digests[i - 1]) ||
        size_bytes + digests[i].size_bytes() > limits::kBatchBytes) {
      starts.push_back(i);
      size_bytes = 0;
    }
    size_bytes += digests[i].size_bytes();
  }
  starts.push_back(digests.size());
  const size_t calls = starts.size() - 1;
  const size_t threads =
      calls > 1 ? std::clamp<size_t>(UsableCores(), 4, 8) : 1;
  return ParallelFor(calls, threads, [&](size_t call) {
    return transfer(starts[call], starts[call + 1] - starts[call]);
  });
}

}  // namespace hasrun
