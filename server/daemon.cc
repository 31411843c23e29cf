#include "server/daemon.h"

#include <functional>

#include "common/status.h"
#include "server/auth/tokens.h"
#include "server/metrics/call_metrics.h"
#include "server/metrics/exporter.h"
#include "server/readings.h"
#include "server/rpc/server.h"
#include "server/store.h"

namespace hasrun {

Daemon::Daemon() = default;
Daemon::~Daemon() = default;

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(DaemonOptions options) {
  if (options.rpc.listen.empty()) {
    options.rpc.listen = {absl::StrCat("unix:", options.directory, "/socket")};
  }
  options.rpc.audit_log_path = options.AuditLogPath();
  if (const PostgresOptions& shared = options.backends.postgres;
      !shared.url.empty()) {
    options.rpc.waiting_readers = shared.connections;
  }
  RETURN_IF_ERROR(RpcServer::CheckOptions(options.rpc));
  std::unique_ptr<Daemon> daemon(new Daemon);
  ASSIGN_OR_RETURN(daemon->store_, Store::Open(options.directory, options.cache,
                                               options.backends));
  daemon->tokens_ = std::make_unique<Tokens>(
      daemon->cache().storage.index, daemon->cache().storage.options.clock);
  RETURN_IF_ERROR(daemon->tokens_->Load());
  if (!options.metrics_address.empty()) {
    daemon->call_metrics_ = std::make_unique<CallMetrics>();
    options.rpc.observer =
        std::bind_front(&CallMetrics::Record, daemon->call_metrics_.get());
  }
  ASSIGN_OR_RETURN(
      daemon->server_,
      RpcServer::Start(daemon->cache(), *daemon->tokens_, options.rpc));
  if (daemon->call_metrics_) RETURN_IF_ERROR(daemon->StartMetrics(options));
  return daemon;
}

absl::Status Daemon::StartMetrics(const DaemonOptions& options) {
  const auto read = [this, directory = options.directory,
                     started = absl::Now()](Scrape& scrape) {
    ReadProcess(started, server_->CertificateExpiry(), scrape);
    ReadCache(cache(), directory, scrape);
    call_metrics_->Read(scrape);
  };
  ASSIGN_OR_RETURN(exporter_, Exporter::Start(options.metrics_address, read));
  return absl::OkStatus();
}

std::string Daemon::MetricsAddress() const {
  return exporter_ ? exporter_->address() : "";
}

const std::vector<std::string>& Daemon::addresses() const {
  return server_->addresses();
}

absl::Duration Daemon::IdleTime() const { return server_->IdleTime(); }

Cache& Daemon::cache() { return store_->cache(); }

}  // namespace hasrun
