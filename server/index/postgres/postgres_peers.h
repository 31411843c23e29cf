#ifndef HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_PEERS_H_
#define HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_PEERS_H_

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "server/index/peers.h"
#include "server/index/postgres/pool.h"

namespace hasrun::postgres {

// A thread with a connection of its own tells the database that this daemon is
// alive, hears from the others, and tells the pool when the database is away.
class PostgresPeers final : public Peers {
 public:
  PostgresPeers(Pool& pool, absl::Duration life);
  ~PostgresPeers() override;

  // Must succeed before any other call.
  absl::Status Start();
  // How many are alive, this one included.
  uint64_t daemons() const { return daemons_; }

  absl::Time Now() const override;
  absl::StatusOr<bool> InTurn(const std::string& chore,
                              absl::FunctionRef<absl::Status()> work) override;
  Subscription OnSettings(std::function<absl::Status()> reload) override;
  absl::Status ChangeSettings(
      absl::FunctionRef<absl::Status()> change) override;
  absl::Status CheckInTouch() const override;
  Subscription OnLeases(LeaseListener listener) override;
  absl::StatusOr<std::vector<LeaseOwner>> BidForLeases(
      absl::Span<const LeaseBid> bids) override;
  absl::Status ReleaseLeases(absl::Span<const LeaseRelease> releases) override;
  absl::StatusOr<std::vector<LeaseName>> ListOwnLeases() override;
  absl::Status AddLingering(const std::string& account, uint64_t size_bytes,
                            absl::Time until) override;
  absl::StatusOr<std::map<std::string, uint64_t>> ReadLingering(
      absl::Time now) override;

 private:
  absl::Status Connect();
  absl::Status Beat();
  absl::Status Listen();
  void StayInTouch();
  void TellOfLease(const LeaseName* name, uint8_t ending);
  absl::Status AwaitReloads();
  template <typename Callback>
  Subscription Subscribe(std::list<Callback>& callbacks, Callback callback);

  Pool& pool_;
  const absl::Duration life_;
  int64_t id_ = 0;
  std::atomic<int64_t> clock_offset_micros_ = 0;
  // On the steady clock.
  std::atomic<int64_t> trusted_until_micros_ = 0;
  std::atomic<uint64_t> daemons_ = 0;

  // The thread's own.
  std::unique_ptr<Connection> connection_;
  absl::Duration connected_at_;
  absl::Duration asked_at_;
  int64_t loaded_version_ = -1;

  absl::Mutex chores_mutex_;
  std::set<std::string> chores_ ABSL_GUARDED_BY(chores_mutex_);

  // Held while one of these is called.
  absl::Mutex callbacks_mutex_;
  std::list<std::function<absl::Status()>> reloads_;
  std::list<LeaseListener> lease_listeners_;

  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_PEERS_H_
