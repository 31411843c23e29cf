#ifndef HASRUN_SERVER_RPC_HEARTBEAT_H_
#define HASRUN_SERVER_RPC_HEARTBEAT_H_

#include <grpcpp/server.h>

#include <thread>

#include "absl/synchronization/notification.h"

namespace hasrun {

// Keeps gRPC's callback threads awake. After a second without work they sleep
// for a tenth of one, and a call that comes then waits: up to thirty times as
// long as a whole hit takes. So this asks the health service twice a second.
class Heartbeat {
 public:
  explicit Heartbeat(grpc::Server& server);
  ~Heartbeat();

 private:
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_HEARTBEAT_H_
