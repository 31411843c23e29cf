// The Leases service, in the client's own types. docs/leases.md has the rules.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_LEASE_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_LEASE_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hasrun/digest.h"

namespace hasrun {

class Connection;

struct LeaseHolder {
  std::string user, host;
  absl::Time since;
};

// The right to compute while others wait. It is claimed again whenever the
// server comes back, and losing it is no error. Must not outlive its
// connection. Any thread may share; one ends it.
class Lease {
 public:
  enum class Ending { kDone, kFailed, kUnstorable };

  // Ends it as kFailed, unless it has ended.
  virtual ~Lease() = default;

  // Replaces what waiters were last told. Never blocks. Bytes past
  // limits::kLeaseProgressBytes aren't shared at all.
  virtual void Share(std::string progress) = 0;
  // A server within reach has the ending when this returns, so the process may
  // exit right after. Only the first call counts.
  virtual void End(Ending ending) = 0;
};

// The callbacks may be empty. They run on the caller's thread.
struct LeaseWait {
  // If it is past, never wait.
  absl::Time deadline;
  // For each new holder, even if there is no time to wait for it.
  std::function<void(const LeaseHolder&)> on_holder;
  // Returning false leaves the queue.
  std::function<bool(absl::string_view progress)> on_progress;
};

struct LeaseAnswer {
  enum class Kind {
    // The result may have come just before the lease: look it up once more.
    kGranted,
    kDone,
    kUnstorable,
    // At the deadline, or because on_progress said so.
    kLeft,
  };
  Kind kind;
  // With kGranted.
  std::unique_ptr<Lease> lease;
};

// Takes the lease on `key` in the connection's namespace, or waits for its
// holder. PermissionDenied: the caller may only read. Unavailable: the server
// can't be reached, or went away for 30 seconds during the wait.
// Connection::Cancel ends a wait, and gives up a lease.
absl::StatusOr<LeaseAnswer> AcquireLease(Connection& connection,
                                         const Hash& key,
                                         const LeaseWait& wait);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_LEASE_H_
