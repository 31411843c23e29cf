#ifndef HASRUN_SERVER_CACHE_HOUSEKEEPER_H_
#define HASRUN_SERVER_CACHE_HOUSEKEEPER_H_

#include <memory>
#include <thread>

#include "absl/synchronization/notification.h"
#include "server/cache/cache.h"
#include "server/cache/lease_broker.h"

namespace hasrun {

// Does a cache's background work for as long as it exists. One thread makes
// room; another does the chores that may take long, and can wait. In a cluster
// a third settles leases.
class Housekeeper {
 public:
  explicit Housekeeper(Cache& cache);
  ~Housekeeper();

 private:
  void KeepRoom();
  void DoChores();

  Cache& cache_;
  std::unique_ptr<LeaseBroker> lease_broker_;
  Peers::Subscription quota_changes_;
  absl::Notification stop_;
  std::thread room_thread_;
  std::thread chore_thread_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_HOUSEKEEPER_H_
