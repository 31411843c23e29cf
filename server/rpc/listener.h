#ifndef HASRUN_SERVER_RPC_LISTENER_H_
#define HASRUN_SERVER_RPC_LISTENER_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/files.h"
#include "server/rpc/options.h"

namespace hasrun {

// An address that the daemon is about to listen on.
class Listener {
 public:
  // InvalidArgument unless `address` is "unix:PATH" or "HOST:PORT".
  static absl::StatusOr<Listener> Parse(const std::string& address);

  bool is_unix() const { return !socket_path_.empty(); }

  // InvalidArgument if this is TCP that `options` neither secure nor open.
  absl::Status CheckAllowed(const RpcOptions& options) const;

  // Makes sure that binding will take nothing from another: gRPC replaces any
  // socket in its way. FailedPrecondition if the path is in use.
  absl::Status Claim();

  // The address as gRPC takes it.
  std::string target() const;
  // As clients give it, with the port that was bound.
  std::string Describe(int bound_port) const;
  // The same, with this machine's name in place of "all interfaces".
  std::string DescribeForOthers(int bound_port) const;

 private:
  std::string address_;
  std::string socket_path_;
  Descriptor lock_;
};

// This machine's.
std::string MachineName();

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_LISTENER_H_
