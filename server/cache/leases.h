#ifndef HASRUN_SERVER_CACHE_LEASES_H_
#define HASRUN_SERVER_CACHE_LEASES_H_

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/index/peers.h"

namespace hasrun {

// Who is computing what, and who waits for them. All of it is in memory: after
// a restart the claimants come back. Thread-safe, and never waits on disk.
//
// In a cluster each daemon keeps its own claimants, and grants a lease only
// while it owns it. A LeaseBroker settles with the others who that is.
class Leases {
 public:
  // A namespace, and a key in it.
  using Name = LeaseName;

  struct Holder {
    std::string user;
    std::string host;
    absl::Time since;
  };

  // These three are as in hasrun.v1's LeaseRequest and LeaseResponse.
  enum class Standing { kNew, kReturningHolder, kReturningWaiter };
  enum class Ending { kDone = 1, kFailed, kUnstorable };
  enum class State { kWaiting = 1, kGranted, kDone, kUnstorable };

  struct News {
    State state = State::kWaiting;
    std::optional<Holder> holder;
    // Null if there is none.
    std::shared_ptr<const std::string> progress;
  };

  struct Totals {
    // Now.
    uint64_t holders = 0;
    uint64_t waiters = 0;
    // Since the start.
    uint64_t granted = 0;
    uint64_t handed_over = 0;
    // Waiters that were told of a result, and so didn't compute it.
    uint64_t spared = 0;
  };

  // One claimant's place. Every one that joins must leave.
  class Ticket;

  enum class Sharing { kAlone, kWithPeers };

  Leases(std::function<absl::Time()> clock, Sharing sharing)
      : clock_(std::move(clock)), alone_(sharing == Sharing::kAlone) {}

  // `wake` is called, on any thread and under no lock, whenever the ticket may
  // have news after those of its joining. A call may come after it has left.
  std::shared_ptr<Ticket> Join(Name name, Standing standing, Holder claimant,
                               std::function<void()> wake);
  // Nothing if all is as it was at the last call.
  std::optional<News> TakeNews(Ticket& ticket);
  // Ignored unless it comes from the holder that waiters are told of.
  void Share(Ticket& ticket, std::string progress);
  // Only a holder's ending counts. Leaving again does nothing.
  void Leave(Ticket& ticket, Ending ending);

  // For a server that is about to end every call. Otherwise (1) it would end a
  // living holder's, (2) a waiter would take over, and both would compute.
  void StopHandingOver();

  Totals totals() const;

  // For the broker, in one round after another.

  // To be sent in this order.
  struct Round {
    std::vector<LeaseRelease> releases;
    std::vector<LeaseBid> bids;
  };
  // Empty if nothing has changed by the timeout.
  Round AwaitRound(absl::Duration timeout);
  void Settle(const Round& round, absl::Span<const LeaseOwner> owners);
  // Instead of Settle, after a failure.
  void Repeat(const Round& round);
  // Gives up those of this daemon's leases that nobody here claims.
  void Disown(absl::Span<const Name> owned);
  // As a Peers::LeaseListener.
  void Hear(const Name* name, uint8_t ending);
  // Tells those who wait on other daemons to compute for themselves.
  void StopWaitingForPeers();

 private:
  using Tickets = std::list<std::shared_ptr<Ticket>>;
  using Woken = std::vector<std::shared_ptr<Ticket>>;

  struct Queue {
    // More than one only if a holder returned to find its lease taken.
    Tickets holders;
    Tickets waiters;
    // Of the first holder, or with none of the one elsewhere.
    std::shared_ptr<const std::string> progress;

    // The rest only matters with peers.
    bool owned = false;
    std::optional<Holder> elsewhere;
    // A waiter is to take the lease if it is free.
    bool wanted = false;
    // A holder has returned, whose old daemon may still own the lease.
    bool seizing = false;
    // The round under way has a bid of this queue's.
    bool bidding = false;
    // Waiters have nothing to be told before the next answer.
    bool in_doubt = false;
  };

  void Grant(Ticket& ticket, Queue& queue)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetProgress(Queue& queue, std::string progress)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Woken Remove(Ticket& ticket, Ending ending) ABSL_LOCKS_EXCLUDED(mutex_);
  Woken MarkWaiters(Queue& queue) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Woken Dismiss(Queue& queue, Ending ending)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EraseIfEmpty(const Name& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unsettle(const Name& name, uint8_t ending = 0)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  LeaseBid BidFor(const Name& name, Queue& queue)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Woken Apply(const LeaseBid& bid, const LeaseOwner& owner, Queue& queue)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static std::string Describe(const Queue& queue);
  static void Wake(const Woken& tickets);

  const std::function<absl::Time()> clock_;
  const bool alone_;
  mutable absl::Mutex mutex_;
  absl::node_hash_map<Name, Queue> queues_ ABSL_GUARDED_BY(mutex_);
  // Leases that the broker has yet to take up, each with an ending to pass on.
  std::map<Name, uint8_t> unsettled_ ABSL_GUARDED_BY(mutex_);
  size_t progress_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool handing_over_ ABSL_GUARDED_BY(mutex_) = true;
  Totals totals_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_LEASES_H_
