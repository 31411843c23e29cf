#ifndef HASRUN_SERVER_CACHE_LEASE_BROKER_H_
#define HASRUN_SERVER_CACHE_LEASE_BROKER_H_

#include <thread>

#include "absl/synchronization/notification.h"
#include "server/cache/leases.h"
#include "server/index/peers.h"

namespace hasrun {

// Settles with the other daemons which of them owns each lease, for as long as
// it exists. Whatever changes during one round goes into the next, as a batch.
class LeaseBroker {
 public:
  LeaseBroker(Leases& leases, Peers& peers);
  ~LeaseBroker();

 private:
  absl::Status Send(const Leases::Round& round);
  void Run();

  Leases& leases_;
  Peers& peers_;
  const Peers::Subscription subscription_;
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_LEASE_BROKER_H_
