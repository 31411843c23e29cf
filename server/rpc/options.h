#ifndef HASRUN_SERVER_RPC_OPTIONS_H_
#define HASRUN_SERVER_RPC_OPTIONS_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/auth/served_certificate.h"

namespace hasrun {

// Told of each call as it ends. `method` is a literal, such as "Lookup". It
// runs in gRPC's reactions, so it must not block.
using CallObserver = std::function<void(
    absl::string_view method, absl::StatusCode code, absl::Duration latency)>;

struct RpcOptions {
  // Each "unix:PATH" or "HOST:PORT".
  std::vector<std::string> listen;
  // Serve TCP to anyone, in the clear.
  bool insecure = false;
  TlsOptions tls;
  // The HOST:PORT of join strings. If empty, that of the first TCP listener.
  std::string address;
  std::string audit_log_path;

  // Past any of these, a new call is refused with UNAVAILABLE.
  size_t max_calls = 4096;
  size_t max_streams = 128;
  size_t max_leases = 100'000;
  // Of the requests and responses of calls other than streams.
  size_t max_message_memory_bytes = size_t{256} << 20;

  // Further threads for reads, where those wait on the network.
  size_t waiting_readers = 0;

  CallObserver observer;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_OPTIONS_H_
