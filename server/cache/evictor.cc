#include "server/cache/evictor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/status.h"
#include "server/index/peers.h"

namespace hasrun {
namespace {

// So that writers get their turns in between.
constexpr size_t kEntriesAtOnce = 128;
// In the index while there is room, besides half as much as it holds.
constexpr uint64_t kGarbageToleratedBytes = 256 * limits::kMiB;
constexpr absl::Duration kRestAfterVainSearch = absl::Minutes(1);
// When room is short, a broken upload isn't waited for any longer than this.
constexpr absl::Duration kResumeTime = absl::Minutes(1);

uint64_t Less(uint64_t amount, uint64_t taken) {
  return amount - std::min(amount, taken);
}

uint64_t Demand(const Space::Level& level) {
  return std::accumulate(level.wants.begin(), level.wants.end(), level.used);
}

// By when the last one to hit an entry will have read it, even on a slow link.
// Hits on other daemons may not have been recorded yet, so in a cluster every
// entry counts as just hit.
absl::Time ReadBy(const Storage& storage, const EntryStats& stats) {
  constexpr int64_t kBytesPerSecond = 10'000'000;
  const bool shared = storage.index.peers() != nullptr;
  if (stats.hits == 0 && !shared) return absl::UnixEpoch();
  return (shared ? storage.Now() : stats.last_used) + absl::Seconds(2) +
         absl::Seconds(stats.size_bytes) / kBytesPerSecond;
}

}  // namespace

absl::StatusOr<uint64_t> Evictor::ExpireHolds(absl::Time time) {
  uint64_t blobs = 0;
  while (!stopped_) {
    ASSIGN_OR_RETURN(const auto removal, storage_.index.ExpireHolds(time));
    if (!removal) break;
    copies_.Finish(*removal);
    blobs += removal->blobs;
  }
  return blobs;
}

absl::StatusOr<bool> Evictor::MakeRoom() {
  const absl::MutexLock lock(&mutex_);
  const absl::Time asked = absl::Now();
  const absl::Time now = storage_.Now();
  // Nothing may be deleted while the index can't record it.
  absl::Status status = storage_.index.Recover();
  if (status.ok()) status = ExpireHolds(now).status();
  // An outage of the database is no reason to refuse those who wait for room.
  if (storage_.index.peers() && absl::IsUnavailable(status)) return status;
  const absl::StatusOr<Space::Measurement> measured = space_.Measure();
  status.Update(measured.status());
  if (measured.ok()) measurement_ = *measured;
  if (!status.ok() || measurement_.crowded_out) {
    for (const std::string& account : space_.AccountNames()) {
      space_.RefuseAbove(account, 0, asked);
    }
    RETURN_IF_ERROR(status);
    return false;
  }
  std::erase_if(lingering_,
                [&](const Lingering& blobs) { return blobs.until <= now; });
  std::vector<std::string> accounts = space_.AccountNames();
  // The store's comes last: what a namespace gives up may be enough for it.
  std::ranges::reverse(accounts);
  bool waited_for = false;
  for (const std::string& account : accounts) {
    RETURN_IF_ERROR(Relieve(account, asked));
    waited_for |= !space_.LevelOf(account).wants.empty();
  }
  RETURN_IF_ERROR(CompactIfItHelps());
  return waited_for;
}

uint64_t Evictor::IndexGarbageBytes() const {
  const int64_t garbage = static_cast<int64_t>(measurement_.index_disk_bytes -
                                               measurement_.usage.index_bytes) -
                          index_excess_bytes_;
  return std::max<int64_t>(garbage, 0);
}

absl::Status Evictor::Relieve(const std::string& account, absl::Time asked) {
  const Space::Level level = space_.LevelOf(account);
  if (Demand(level) <= PartOf(level.capacity, kHighWater))
    return absl::OkStatus();
  uploads_.DropAbandoned(storage_.Now() - kResumeTime);
  // Daemons that evicted side by side would each make all of the room.
  return InTurn(storage_.index.peers(), "eviction",
                [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
                  return RelieveInTurn(account, asked);
                });
}

absl::Status Evictor::RelieveInTurn(const std::string& account,
                                    absl::Time asked) {
  RETURN_IF_ERROR(storage_.blob_store.DiscardSetAside());
  ASSIGN_OR_RETURN(measurement_, space_.Measure());
  const Space::Level level = space_.LevelOf(account);

  uint64_t leaving = 0;
  for (const Lingering& blobs : lingering_) {
    if (account.empty() || blobs.account == account)
      leaving += blobs.size_bytes;
  }
  if (account.empty()) {
    leaving += IndexGarbageBytes() + measurement_.postponed_bytes;
  }
  if (Less(Demand(level), leaving) <= PartOf(level.capacity, kMiddleWater)) {
    return absl::OkStatus();
  }
  return Shrink(account, level, Less(level.used, leaving), asked);
}

absl::Status Evictor::Shrink(const std::string& account,
                             const Space::Level& level, uint64_t kept_bytes,
                             absl::Time asked) {
  const absl::Time now = storage_.Now();
  const bool urgent = !level.wants.empty() || kept_bytes > level.capacity;
  absl::Time& in_vain = searched_in_vain_[account];
  if (level.wants.empty() && now < in_vain + kRestAfterVainSearch) {
    return absl::OkStatus();
  }
  const uint64_t low = PartOf(level.capacity, kLowWater);
  RETURN_IF_ERROR(use_log_.Flush());
  Victims search(storage_.options.eviction.policy, now,
                 Less(Demand(level), low));
  RETURN_IF_ERROR(storage_.index.ScanStats(
      account, std::nullopt, [&](const EntryId& id, const EntryStats& stats) {
        if (!stats.IsProtected(now)) search.Offer(id, stats);
        return !stopped_;
      }));

  // Nothing is evicted for a write that wouldn't fit even so.
  const uint64_t room =
      Less(level.capacity, Less(kept_bytes, search.offered_bytes()));
  space_.RefuseAbove(account, room, asked);
  const uint64_t wanted = std::accumulate(
      level.wants.begin(), level.wants.upper_bound(room), uint64_t{0});
  if (kept_bytes + wanted <= PartOf(level.capacity, kMiddleWater))
    return absl::OkStatus();
  uint64_t excess = Less(kept_bytes + wanted, low);

  const std::vector<Victims::Victim> victims = std::move(search).Take();
  // While all fits, one large entry isn't given up only to have room in hand.
  const uint64_t largest = urgent ? UINT64_MAX : level.capacity - low;
  auto next = victims.begin();
  while (excess > 0 && !stopped_) {
    const auto first = next;
    for (uint64_t bytes = 0;
         next != victims.end() && next->stats.size_bytes <= largest &&
         bytes < excess && std::cmp_less(next - first, kEntriesAtOnce);
         ++next) {
      bytes += next->stats.size_bytes;
    }
    if (next == first) break;
    ASSIGN_OR_RETURN(
        const uint64_t gained,
        Evict(account, {&*first, static_cast<size_t>(next - first)}));
    excess = Less(excess, gained);
    ASSIGN_OR_RETURN(measurement_, space_.Measure());
  }
  in_vain = excess > 0 && next == victims.begin() ? now : absl::UnixEpoch();
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Evictor::Evict(
    const std::string& account, absl::Span<const Victims::Victim> victims) {
  std::vector<EntryId> ids;
  for (const Victims::Victim& victim : victims) ids.push_back(victim.id);
  Removal removal;
  absl::Time read_by;
  RETURN_IF_ERROR(use_log_.WhileLeaving(ids, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto fresh, storage_.index.ReadStats(ids));
    std::vector<LeavingEntry> leaving;
    for (size_t i = 0; i < ids.size(); ++i) {
      // One that was published again since isn't the one that was judged.
      if (!fresh[i] || fresh[i]->created != victims[i].stats.created) continue;
      leaving.push_back({ids[i], ReadBy(storage_, *fresh[i])});
      read_by = std::max(read_by, leaving.back().hold_until);
    }
    ASSIGN_OR_RETURN(
        removal, storage_.index.RemoveEntries(
                     leaving, Index::Removing::kUnprotected, storage_.Now()));
    return absl::OkStatus();
  }));
  copies_.Finish(removal);
  storage_.counters.evicted_entries += removal.entries.size();
  Peers* peers = storage_.index.peers();
  if (removal.lingering_bytes > 0 && peers) {
    // Every daemon's Space counts these as gone.
    RETURN_IF_ERROR(
        peers->AddLingering(account, removal.lingering_bytes, read_by));
  } else if (removal.lingering_bytes > 0) {
    lingering_.push_back({account, removal.lingering_bytes, read_by});
  }
  return removal.lingering_bytes +
         (account.empty() ? removal.store_bytes : removal.namespace_bytes);
}

absl::Status Evictor::CompactIfItHelps() {
  const Space::Level level = space_.LevelOf("");
  const uint64_t garbage = IndexGarbageBytes();
  const uint64_t over = Less(Demand(level), level.capacity);
  const bool pays = Demand(level) > PartOf(level.capacity, kMiddleWater) &&
                    garbage > PartOf(level.capacity, kHighWater - kMiddleWater);
  const bool unblocks = !level.wants.empty() && over > 0 && garbage > 0 &&
                        (garbage >= over || lingering_.empty());
  const bool wasteful =
      garbage > kGarbageToleratedBytes + measurement_.usage.index_bytes / 2;
  if (!pays && !unblocks && !wasteful) return absl::OkStatus();
  RETURN_IF_ERROR(storage_.index.Compact(&stopped_));
  ASSIGN_OR_RETURN(measurement_, space_.Measure());
  index_excess_bytes_ = static_cast<int64_t>(measurement_.index_disk_bytes -
                                             measurement_.usage.index_bytes);
  return absl::OkStatus();
}

absl::Status Evictor::EvictAged() {
  RETURN_IF_ERROR(use_log_.Flush());
  const absl::Time now = storage_.Now();
  std::vector<Victims::Victim> batch;
  absl::Status status;
  const auto evict = [&] {
    const absl::MutexLock lock(&mutex_);
    if (!batch.empty()) status.Update(Evict("", batch).status());
    batch.clear();
  };
  RETURN_IF_ERROR(storage_.index.ScanStats(
      "", std::nullopt, [&](const EntryId& id, const EntryStats& stats) {
        if (now - stats.last_used > storage_.options.eviction.max_age &&
            !stats.IsProtected(now)) {
          batch.push_back({0, id, stats});
        }
        if (batch.size() == kEntriesAtOnce) evict();
        return status.ok() && !stopped_;
      }));
  evict();
  return status;
}

}  // namespace hasrun
