#include "server/cache/lease_broker.h"

#include <functional>

#include "absl/time/clock.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(100);
// Otherwise (1) a release could be undone by a crash, and (2) waiters elsewhere
// wait for a daemon that has forgotten the lease.
constexpr absl::Duration kAuditInterval = absl::Seconds(3);
// From when the daemon knows that it has lost touch.
constexpr absl::Duration kWaiterPatience = absl::Seconds(20);

}  // namespace

LeaseBroker::LeaseBroker(Leases& leases, Peers& peers)
    : leases_(leases),
      peers_(peers),
      subscription_(peers.OnLeases(std::bind_front(&Leases::Hear, &leases))),
      thread_([this] { Run(); }) {}

LeaseBroker::~LeaseBroker() {
  stop_.Notify();
  thread_.join();
  // The last endings. Failing this, their waiters learn once this is found
  // dead.
  Send(leases_.AwaitRound(absl::ZeroDuration())).IgnoreError();
}

absl::Status LeaseBroker::Send(const Leases::Round& round) {
  if (!round.releases.empty()) {
    RETURN_IF_ERROR(peers_.ReleaseLeases(round.releases));
  }
  if (round.bids.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto owners, peers_.BidForLeases(round.bids));
  leases_.Settle(round, owners);
  return absl::OkStatus();
}

void LeaseBroker::Run() {
  absl::Time in_touch = absl::Now();
  absl::Time audited = in_touch;
  while (!stop_.HasBeenNotified()) {
    if (absl::Now() > audited + kAuditInterval) {
      audited = absl::Now();
      const auto owned = peers_.ListOwnLeases();
      if (owned.ok()) leases_.Disown(*owned);
    }
    const Leases::Round round = leases_.AwaitRound(kPause);
    if (!Send(round).ok()) {
      leases_.Repeat(round);
      stop_.WaitForNotificationWithTimeout(kPause);
    }
    if (peers_.CheckInTouch().ok()) in_touch = absl::Now();
    if (absl::Now() > in_touch + kWaiterPatience) leases_.StopWaitingForPeers();
  }
}

}  // namespace hasrun
