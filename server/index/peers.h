#ifndef HASRUN_SERVER_INDEX_PEERS_H_
#define HASRUN_SERVER_INDEX_PEERS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "hasrun/digest.h"

namespace hasrun {

// A namespace, and a key in it.
using LeaseName = std::pair<std::string, Hash>;

// A daemon's interest in a lease. One daemon at a time owns it, until it gives
// it up or is found dead.
struct LeaseBid {
  enum class Kind : char {
    kWatch = 'w',
    // If no other daemon owns it.
    kTake = 't',
    kSeize = 's',
  };

  LeaseName name;
  Kind kind = Kind::kWatch;
  // What other daemons are to know of it. Opaque to the index.
  std::string description;
};

// What became of a bid. With neither set, nobody owns the lease.
struct LeaseOwner {
  bool is_self = false;
  // Another daemon's description.
  std::optional<std::string> other;
};

struct LeaseRelease {
  LeaseName name;
  // Passed on to the other daemons.
  uint8_t ending = 0;
};

// The daemons that share an index. One that stays out of touch with the index
// for some seconds is taken for dead, and loses its leases and turns.
//
// Thread-safe; calls wait on the network unless they say otherwise, and are
// Unavailable while the index is away.
class Peers {
 public:
  // Once it is destroyed, its callback is no longer running or called.
  using Subscription = std::shared_ptr<void>;
  // Another daemon changed that lease, or gave it up with an ending other than
  // 0. Null: any lease may have changed.
  using LeaseListener = std::function<void(const LeaseName*, uint8_t ending)>;

  virtual ~Peers() = default;

  // The database's clock. Doesn't wait.
  virtual absl::Time Now() const = 0;

  // Runs `work` and returns true, unless a daemon is at that chore already.
  // This saves effort and guards no data: a stalled daemon loses its turn.
  virtual absl::StatusOr<bool> InTurn(
      const std::string& chore, absl::FunctionRef<absl::Status()> work) = 0;

  // Settings, of which each daemon keeps a copy.

  // `reload` is called on another thread after any setting has changed, and
  // after those that subscribed earlier.
  virtual Subscription OnSettings(std::function<absl::Status()> reload) = 0;
  // Runs `change` while no other does, and then waits until every daemon has
  // reloaded or has stopped trusting its copy.
  virtual absl::Status ChangeSettings(
      absl::FunctionRef<absl::Status()> change) = 0;
  // Unavailable unless this daemon's copy can be trusted. Doesn't wait.
  virtual absl::Status CheckInTouch() const = 0;

  // Leases.

  // `listener` is called on another thread, and must not wait.
  virtual Subscription OnLeases(LeaseListener listener) = 0;
  // Takes each lease once, and answers in the same order.
  virtual absl::StatusOr<std::vector<LeaseOwner>> BidForLeases(
      absl::Span<const LeaseBid> bids) = 0;
  // Without an ending, passes over those that this daemon doesn't own.
  virtual absl::Status ReleaseLeases(
      absl::Span<const LeaseRelease> releases) = 0;
  // A crash of the database may undo the latest bids and releases.
  virtual absl::StatusOr<std::vector<LeaseName>> ListOwnLeases() = 0;

  // Bytes that were evicted from an account, and stay a moment for readers.

  virtual absl::Status AddLingering(const std::string& account,
                                    uint64_t size_bytes, absl::Time until) = 0;
  // By account.
  virtual absl::StatusOr<std::map<std::string, uint64_t>> ReadLingering(
      absl::Time now) = 0;
};

// As the methods, for a daemon whose `peers` may be null.
inline absl::Status InTurn(Peers* peers, const std::string& chore,
                           absl::FunctionRef<absl::Status()> work) {
  return peers ? peers->InTurn(chore, work).status() : work();
}
inline absl::Status ChangeSettings(Peers* peers,
                                   absl::FunctionRef<absl::Status()> change) {
  return peers ? peers->ChangeSettings(change) : change();
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_PEERS_H_
