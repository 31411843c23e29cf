#ifndef HASRUN_SERVER_DAEMON_H_
#define HASRUN_SERVER_DAEMON_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace hasrun {

struct Cache;
class RpcServer;
class Store;

// A store, served over gRPC until this is destroyed.
class Daemon {
 public:
  // AlreadyExists if another daemon has the directory; no socket was touched.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(DaemonOptions options);
  // Drains.
  ~Daemon();

  // Where it listens, with the ports that were bound.
  const std::vector<std::string>& addresses() const;
  // How long no call has been in flight.
  absl::Duration IdleTime() const;
  Cache& cache();

 private:
  Daemon();

  std::unique_ptr<Store> store_;
  std::unique_ptr<RpcServer> server_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_DAEMON_H_
