#ifndef HASRUN_SERVER_RPC_SERVER_H_
#define HASRUN_SERVER_RPC_SERVER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/rpc/options.h"

namespace hasrun {

struct Cache;
class Tokens;

// Serves a cache over gRPC, with the health and reflection services.
class RpcServer {
 public:
  // InvalidArgument if an address is malformed or not allowed. Touches nothing.
  static absl::Status CheckOptions(const RpcOptions& options);

  // Sets the process's umask to 077, so that a Unix socket is its owner's alone
  // from the moment that it exists.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      Cache& cache, Tokens& tokens, const RpcOptions& options);

  // Refuses new calls, gives those in flight some seconds to end, cancels the
  // rest, and removes its sockets.
  ~RpcServer();

  // With the ports that were bound.
  const std::vector<std::string>& addresses() const { return addresses_; }
  // How long no call has been in flight.
  absl::Duration IdleTime() const;
  // Nothing without TLS.
  std::optional<absl::Time> CertificateExpiry() const;

 private:
  struct Parts;
  RpcServer();

  std::unique_ptr<Parts> parts_;
  std::vector<std::string> addresses_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_SERVER_H_
