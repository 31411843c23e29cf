#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_H_

#include <memory>

#include "absl/time/time.h"
#include "client/src/base/activity.h"
#include "client/src/config/settings.h"

namespace hasrun {

class Connection;

// Owns a Connection, for code that shouldn't compile gRPC's headers.
class Remote {
 public:
  Remote(const ServerSettings& settings, Activity& activity);
  ~Remote();

  Connection& connection() { return *connection_; }
  // As Connection's.
  void set_patience(absl::Duration patience);
  void Cancel();

 private:
  std::unique_ptr<Connection> connection_;
};

// Keeps gRPC's own log off standard error: every failure is reported as a
// status. For a program's main, once it has copied the environment that its
// children are to get.
void SilenceTransportLog();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_H_
