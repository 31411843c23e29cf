#ifndef HASRUN_PROTO_GRPC_LIFETIME_H_
#define HASRUN_PROTO_GRPC_LIFETIME_H_

#include <grpc/grpc.h>

#include <mutex>

namespace hasrun {

// gRPC would shut itself down with its last channel or server. If a write has
// ever had to wait, that takes up to 10 s.
inline void KeepGrpcRunning() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

}  // namespace hasrun

#endif  // HASRUN_PROTO_GRPC_LIFETIME_H_
