#include "server/cache/policy.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr size_t kFewestKept = 1000;
constexpr size_t kMostKept = 1'000'000;

}  // namespace

absl::StatusOr<EvictionPolicy> ParseEvictionPolicy(absl::string_view text) {
  if (text == "cost") return EvictionPolicy::kCost;
  if (text == "lru") return EvictionPolicy::kLru;
  return InvalidArgument(Quote(text),
                         " is no eviction policy; write cost or lru");
}

double Worth(EvictionPolicy policy, const EntryStats& stats, absl::Time now) {
  const double idle =
      std::max(absl::ToDoubleSeconds(now - stats.last_used), 1e-6);
  if (policy == EvictionPolicy::kLru) return -idle;
  // No step is free, whatever its publisher says.
  const double cost = std::max(absl::ToDoubleSeconds(stats.cost), 1e-3);
  // Hits over idle time hint at the chance of another hit. It is a noisy hint,
  // and the root keeps it from outweighing cost and size, which are known.
  return cost / static_cast<double>(stats.size_bytes + 1) *
         std::sqrt(static_cast<double>(stats.hits + 1) / idle);
}

void Victims::Offer(const EntryId& id, const EntryStats& stats) {
  offered_bytes_ += stats.size_bytes;
  const double worth = Worth(policy_, stats, now_);
  if (worth >= cut_off_) return;
  heap_.push_back({worth, id, stats});
  std::ranges::push_heap(heap_, {}, &Victim::worth);
  kept_bytes_ += stats.size_bytes;
  while (
      heap_.size() > kMostKept ||
      (heap_.size() > kFewestKept &&
       (kept_bytes_ - heap_.front().stats.size_bytes) / 2 >= wanted_bytes_)) {
    cut_off_ = heap_.front().worth;
    kept_bytes_ -= heap_.front().stats.size_bytes;
    std::ranges::pop_heap(heap_, {}, &Victim::worth);
    heap_.pop_back();
  }
}

std::vector<Victims::Victim> Victims::Take() && {
  std::ranges::sort_heap(heap_, {}, &Victim::worth);
  return std::move(heap_);
}

}  // namespace hasrun
