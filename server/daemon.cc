#include "server/daemon.h"

#include "common/status.h"
#include "server/rpc/server.h"
#include "server/store.h"

namespace hasrun {

Daemon::Daemon() = default;
Daemon::~Daemon() = default;

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(DaemonOptions options) {
  if (options.rpc.listen.empty()) {
    options.rpc.listen = {absl::StrCat("unix:", options.directory, "/socket")};
  }
  RETURN_IF_ERROR(RpcServer::CheckOptions(options.rpc));
  std::unique_ptr<Daemon> daemon(new Daemon);
  ASSIGN_OR_RETURN(daemon->store_,
                   Store::Open(options.directory, options.cache));
  ASSIGN_OR_RETURN(daemon->server_,
                   RpcServer::Start(daemon->cache(), options.rpc));
  return daemon;
}

const std::vector<std::string>& Daemon::addresses() const {
  return server_->addresses();
}

absl::Duration Daemon::IdleTime() const { return server_->IdleTime(); }

Cache& Daemon::cache() { return store_->cache(); }

}  // namespace hasrun
