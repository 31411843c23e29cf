#ifndef HASRUN_SERVER_OPTIONS_H_
#define HASRUN_SERVER_OPTIONS_H_

#include <string>

#include "absl/time/time.h"
#include "server/blobs/bucket/options.h"
#include "server/cache/options.h"
#include "server/index/postgres/postgres_options.h"
#include "server/log/log.h"
#include "server/rpc/options.h"

namespace hasrun {

// Where a store keeps its index and its blobs; by default, in its directory.
struct Backends {
  BucketOptions bucket;
  // For a local index's caches and buffers; 0 for the default.
  uint64_t index_memory_bytes = 0;
  // Without a URL, the index is RocksDB in the data directory.
  PostgresOptions postgres;
};

// All that can be set about a daemon.
struct DaemonOptions {
  std::string AuditLogPath() const {
    return rpc.audit_log_path.empty() ? directory + "/hasrund.audit"
                                      : rpc.audit_log_path;
  }

  std::string directory;
  // It stops after this long with no call in flight.
  absl::Duration idle_exit = absl::InfiniteDuration();
  // With no address, it listens on `socket` in the directory.
  RpcOptions rpc;
  CacheOptions cache;
  Backends backends;
  // HOST:PORT; empty for none.
  std::string metrics_address;
  LogFormat log_format = LogFormat::kText;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_OPTIONS_H_
