#ifndef HASRUN_SERVER_ADMIN_BATCHES_H_
#define HASRUN_SERVER_ADMIN_BATCHES_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace hasrun {

// Gives `take` what `scan` visits, a batch at a time.
template <typename Item, typename Scan, typename Take>
absl::Status InBatches(Scan scan, Take take) {
  constexpr size_t kItems = 512;
  std::vector<Item> batch;
  absl::Status status;
  const absl::Status scanned = scan([&](Item item) {
    batch.push_back(std::move(item));
    if (batch.size() < kItems) return true;
    status = take(batch);
    batch.clear();
    return status.ok();
  });
  status.Update(scanned);
  return status.ok() && !batch.empty() ? take(batch) : status;
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_ADMIN_BATCHES_H_
