// A daemon and its store, for benchmarks.
#ifndef HASRUN_TESTS_BENCH_RUNNING_DAEMON_H_
#define HASRUN_TESTS_BENCH_RUNNING_DAEMON_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hasrun/digest.h"
#include "hasrun/v1/cache.grpc.pb.h"
#include "proto/grpc_status.h"
#include "server/index/records.h"
#include "tests/bench/measuring.h"

namespace hasrun {

// With three outputs.
std::string EncodedEntry(uint64_t number, absl::Time created);

// Makes a data directory with entries 0 to `count`, each with three outputs. It
// writes them through the index, without the blobs that they name.
void FillStore(
    const std::string& directory, uint64_t count,
    absl::FunctionRef<void(uint64_t, NewEntry&)> adjust = [](uint64_t,
                                                             NewEntry&) {});

// The hasrund beside this program, on a Unix socket.
class RunningDaemon {
 public:
  explicit RunningDaemon(const std::string& directory,
                         std::vector<std::string> flags = {});
  RunningDaemon(const RunningDaemon&) = delete;
  RunningDaemon& operator=(const RunningDaemon&) = delete;
  ~RunningDaemon();

  // On a connection of its own.
  std::shared_ptr<grpc::Channel> NewChannel() const;
  const std::string& address() const { return address_; }
  double start_seconds() const { return start_seconds_; }
  double CpuSeconds() const { return hasrun::CpuSeconds(pid_); }
  uint64_t PeakMemoryBytes() const;

  template <typename Stub, typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                             const Request&, Response*),
                const Request& request) const {
    grpc::ClientContext context;
    Response response;
    Must(FromGrpc((Stub(channel_).*method)(&context, request, &response)));
    return response;
  }

 private:
  std::string address_;
  pid_t pid_ = 0;
  double start_seconds_ = 0;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_BENCH_RUNNING_DAEMON_H_
