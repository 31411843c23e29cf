// The part of Leases that deals with other daemons.
#include <algorithm>

#include "common/limits.h"
#include "server/cache/lease_ticket.h"
#include "server/index/packing.h"

namespace hasrun {
namespace {

constexpr size_t kLeasesPerRound = 256;
constexpr size_t kBytesPerRound = 8 * limits::kMiB;

}  // namespace

Leases::Round Leases::AwaitRound(absl::Duration timeout) {
  const auto has_work = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !unsettled_.empty();
  };
  const absl::MutexLock lock(&mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&has_work), timeout);
  Round round;
  size_t bytes = 0;
  for (size_t count = 0;
       !unsettled_.empty() && count < kLeasesPerRound && bytes < kBytesPerRound;
       ++count) {
    const auto next = unsettled_.extract(unsettled_.begin());
    const auto queue = queues_.find(next.key());
    // A daemon that is stopping keeps its leases for their holders to seize.
    if (next.mapped() != 0 || (queue == queues_.end() && handing_over_)) {
      round.releases.push_back({next.key(), next.mapped()});
    }
    if (queue == queues_.end()) continue;
    round.bids.push_back(BidFor(next.key(), queue->second));
    bytes += round.bids.back().description.size();
  }
  return round;
}

std::string Leases::Describe(const Queue& queue) {
  const bool held = !queue.holders.empty();
  const Holder& first =
      (held ? queue.holders : queue.waiters).front()->claimant;
  return Pack(first.user, first.host, first.since,
              held && queue.progress ? *queue.progress : std::string());
}

LeaseBid Leases::BidFor(const Name& name, Queue& queue) {
  using Kind = LeaseBid::Kind;
  queue.bidding = true;
  if (queue.holders.empty()) {
    if (!queue.wanted || !handing_over_) return {name, Kind::kWatch};
    queue.waiters.front()->claimant.since = clock_();
  }
  return {name, queue.seizing ? Kind::kSeize : Kind::kTake, Describe(queue)};
}

void Leases::Settle(const Round& round, absl::Span<const LeaseOwner> owners) {
  Woken woken;
  {
    const absl::MutexLock lock(&mutex_);
    for (size_t i = 0; i < round.bids.size(); ++i) {
      const auto found = queues_.find(round.bids[i].name);
      if (found == queues_.end() ||
          !std::exchange(found->second.bidding, false)) {
        continue;
      }
      const Woken more = Apply(round.bids[i], owners[i], found->second);
      woken.insert(woken.end(), more.begin(), more.end());
    }
  }
  Wake(woken);
}

Leases::Woken Leases::Apply(const LeaseBid& bid, const LeaseOwner& owner,
                            Queue& queue) {
  if (bid.kind == LeaseBid::Kind::kSeize) queue.seizing = false;
  const bool watched = bid.kind == LeaseBid::Kind::kWatch;
  queue.owned = owner.is_self && !watched;
  if (!queue.holders.empty()) return {};
  if (!owner.other && !queue.owned && queue.wanted && handing_over_) {
    // It came free, or came to be wanted, after the bid was made.
    Unsettle(bid.name);
    return {};
  }
  const bool handed_over = queue.elsewhere.has_value();
  queue.in_doubt = false;
  queue.elsewhere.reset();
  std::string progress;
  if (owner.other) {
    queue.wanted = true;
    Holder& holder = queue.elsewhere.emplace();
    Unpack(*owner.other, holder.user, holder.host, holder.since, progress)
        .IgnoreError();
  }
  SetProgress(queue, std::move(progress));
  Woken woken = MarkWaiters(queue);
  if (queue.owned && handing_over_) {
    Ticket& first = *queue.waiters.front();
    const bool as_bid = Describe(queue) == bid.description;
    const absl::Time since = first.claimant.since;
    Grant(first, queue);
    if (as_bid) {
      first.claimant.since = since;
    } else {
      Unsettle(bid.name);
    }
    ++totals_.granted;
    if (handed_over) ++totals_.handed_over;
  }
  return woken;
}

void Leases::Repeat(const Round& round) {
  const absl::MutexLock lock(&mutex_);
  for (const LeaseRelease& one : round.releases) Unsettle(one.name, one.ending);
  for (const LeaseBid& bid : round.bids) Unsettle(bid.name);
}

void Leases::Disown(absl::Span<const Name> owned) {
  const absl::MutexLock lock(&mutex_);
  for (const Name& name : owned) {
    if (!queues_.contains(name)) Unsettle(name);
  }
}

void Leases::Hear(const Name* name, uint8_t ending) {
  Woken woken;
  {
    const absl::MutexLock lock(&mutex_);
    if (name == nullptr) {
      for (const auto& [any, queue] : queues_) Unsettle(any);
      return;
    }
    const auto found = queues_.find(*name);
    if (found == queues_.end()) return;
    Unsettle(*name);
    if (ending == 0) return;
    woken = Dismiss(found->second, static_cast<Ending>(ending));
    EraseIfEmpty(*name);
  }
  Wake(woken);
}

void Leases::StopWaitingForPeers() {
  std::vector<Name> names;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [name, queue] : queues_) {
      if (queue.holders.empty()) names.push_back(name);
    }
  }
  for (const Name& name : names) {
    Hear(&name, static_cast<uint8_t>(Ending::kUnstorable));
  }
}

}  // namespace hasrun
