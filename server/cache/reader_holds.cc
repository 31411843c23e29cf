#include "server/cache/reader_holds.h"

#include <algorithm>
#include <vector>

namespace hasrun {
namespace {

constexpr uint64_t kCapacityPerShare = 4;
constexpr size_t kMostBlobs = 1'000'000;

}  // namespace

absl::Status ReaderHolds::Admit(const std::string& namespace_name,
                                absl::Span<const Digest> digests) {
  const absl::Time now = storage_.Now();
  const absl::Duration length =
      storage_.HoldFor(storage_.options.lazy_hold).until - now;
  std::vector<std::string> accounts = space_.AccountNames();
  std::erase_if(accounts, [&](const std::string& name) {
    return !name.empty() && name != namespace_name;
  });

  const absl::MutexLock lock(&mutex_);
  // A period takes holds for one length, and the last of those ends after two.
  while (!periods_.empty() && periods_.front().start + 2 * length <= now) {
    periods_.pop_front();
  }
  if (periods_.empty() || periods_.back().start + length <= now) {
    periods_.push_back({now});
  }
  Period& current = periods_.back();
  std::vector<Digest> fresh;
  uint64_t fresh_bytes = 0;
  for (const Digest& digest : digests) {
    if (current.blobs.contains({namespace_name, digest})) continue;
    fresh.push_back(digest);
    fresh_bytes += digest.size_bytes() + RowBytes(1);
  }
  for (const std::string& account : accounts) {
    uint64_t held_bytes = fresh_bytes;
    for (Period& period : periods_) held_bytes += period.size_bytes[account];
    if (held_bytes > space_.LevelOf(account).capacity / kCapacityPerShare ||
        current.blobs.size() + fresh.size() > kMostBlobs) {
      return absl::ResourceExhaustedError(
          "lazy hits with read-only tokens hold their share of the cache; "
          "fetch the outputs instead");
    }
  }
  for (const Digest& digest : fresh) {
    current.blobs.emplace(namespace_name, digest);
  }
  current.size_bytes[""] += fresh_bytes;
  current.size_bytes[namespace_name] += fresh_bytes;
  // Only the current period is asked which blobs it has.
  if (periods_.size() > 1) periods_.front().blobs = {};
  return absl::OkStatus();
}

}  // namespace hasrun
