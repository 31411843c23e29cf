#ifndef HASRUN_SERVER_DAEMON_H_
#define HASRUN_SERVER_DAEMON_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace hasrun {

struct Cache;
class CallMetrics;
class Exporter;
class RpcServer;
class Store;
class Tokens;

// A store, served over gRPC until this is destroyed.
class Daemon {
 public:
  // AlreadyExists if another daemon has the directory; no socket was touched.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(DaemonOptions options);
  // Drains.
  ~Daemon();

  // Where it listens, with the ports that were bound.
  const std::vector<std::string>& addresses() const;
  // Empty if it serves no metrics.
  std::string MetricsAddress() const;
  // How long no call has been in flight.
  absl::Duration IdleTime() const;
  Cache& cache();

 private:
  Daemon();
  absl::Status StartMetrics(const DaemonOptions& options);

  std::unique_ptr<Store> store_;
  std::unique_ptr<Tokens> tokens_;
  std::unique_ptr<CallMetrics> call_metrics_;
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<Exporter> exporter_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_DAEMON_H_
