// Private to the sources of Leases.
#ifndef HASRUN_SERVER_CACHE_LEASE_TICKET_H_
#define HASRUN_SERVER_CACHE_LEASE_TICKET_H_

#include <functional>

#include "server/cache/leases.h"

namespace hasrun {

class Leases::Ticket {
 public:
  Name name;
  Holder claimant;
  std::function<void()> wake;

  // Guarded by the mutex of Leases.
  State state = State::kWaiting;
  bool has_news = true;
  // Null once it is in neither of a queue's lists.
  Queue* queue = nullptr;
  Tickets::iterator place;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_LEASE_TICKET_H_
