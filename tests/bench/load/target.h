#ifndef HASRUN_TESTS_BENCH_LOAD_TARGET_H_
#define HASRUN_TESTS_BENCH_LOAD_TARGET_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstdint>
#include <memory>
#include <string>

#include "proto/grpc_status.h"
#include "tests/bench/measuring.h"

namespace hasrun::load {

struct Options {
  std::string address;
  // With a certificate to trust, calls go over TLS.
  std::string certificate_path;
  std::string secret;
  // The server's, for its CPU time; or 0.
  int pid = 0;
  // The server's, to bring an upload into the page cache; or empty.
  std::string directory;
  uint64_t entries = 1'000'000;
  uint64_t transfer_bytes = uint64_t{1} << 30;
  double seconds = 1;
};

// Calls of one method, of which several are in flight.
struct Calls {
  const char* method;
  int in_flight;
  // The encoded request with that number.
  absl::FunctionRef<std::string(uint64_t)> request;
  // Ends the program unless the answer is right.
  absl::FunctionRef<void(const grpc::ByteBuffer&)> check;
};

// Any server of the Remote Execution API. A failed call ends the program.
class Target {
 public:
  explicit Target(Options options);

  const Options& options() const { return options_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  void Prepare(grpc::ClientContext& context) const;

  // Makes `count` calls, or as many as start within `seconds`, from this one
  // thread. Returns their number.
  uint64_t Make(const Calls& calls, uint64_t count, double seconds = 1e6) const;

  // Times `work`, which returns how many operations it did.
  Json Measure(absl::FunctionRef<uint64_t()> work) const;

 private:
  Options options_;
  std::shared_ptr<grpc::Channel> channel_;
};

std::string ToString(const grpc::ByteBuffer& buffer);
void Require(bool condition, const char* what);

}  // namespace hasrun::load

#endif  // HASRUN_TESTS_BENCH_LOAD_TARGET_H_
