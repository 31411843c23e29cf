// Which entries go first.
#ifndef HASRUN_SERVER_CACHE_POLICY_H_
#define HASRUN_SERVER_CACHE_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "server/cache/options.h"
#include "server/index/records.h"

namespace hasrun {

// Parts of a capacity, in thousandths. Above the first, room is made: by
// evicting down to the third, unless less than the second would stay anyway.
inline constexpr uint64_t kHighWater = 950;
inline constexpr uint64_t kMiddleWater = 925;
inline constexpr uint64_t kLowWater = 900;

inline uint64_t PartOf(uint64_t capacity, uint64_t thousandths) {
  return capacity / 1000 * thousandths;
}

// "cost" or "lru".
absl::StatusOr<EvictionPolicy> ParseEvictionPolicy(absl::string_view text);

// The entry that is worth least goes first.
double Worth(EvictionPolicy policy, const EntryStats& stats, absl::Time now);

// Finds the entries that are worth least in one pass, and in memory that grows
// only with how many are wanted.
class Victims {
 public:
  struct Victim {
    double worth = 0;
    EntryId id;
    EntryStats stats;
  };

  // Keeps enough to make up `wanted_bytes`, and some to spare, since an entry
  // whose blobs are shared frees less than its size.
  Victims(EvictionPolicy policy, absl::Time now, uint64_t wanted_bytes)
      : policy_(policy), now_(now), wanted_bytes_(wanted_bytes) {}

  void Offer(const EntryId& id, const EntryStats& stats);
  // Of all that were offered.
  uint64_t offered_bytes() const { return offered_bytes_; }
  // The one worth least comes first.
  std::vector<Victim> Take() &&;

 private:
  EvictionPolicy policy_;
  absl::Time now_;
  uint64_t wanted_bytes_;
  uint64_t offered_bytes_ = 0;
  uint64_t kept_bytes_ = 0;
  // The one worth most is on top.
  std::vector<Victim> heap_;
  // The least worth that has been turned away.
  double cut_off_ = std::numeric_limits<double>::infinity();
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_POLICY_H_
