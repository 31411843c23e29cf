// The workload's calls, each with an answer in the terms of Model.
#ifndef HASRUN_TESTS_FAULTS_CALLS_H_
#define HASRUN_TESTS_FAULTS_CALLS_H_

#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/server/step.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace hasrun {

// The calls of one thread in one namespace. Where a call can go more than one
// way, `random` chooses. None is retried. DataLoss means a broken promise.
class Calls {
 public:
  using Answer = absl::StatusOr<std::string>;

  // To the daemons of one store.
  using Channels = std::vector<std::shared_ptr<grpc::Channel>>;

  Calls(Channels channels, std::string namespace_name, std::mt19937_64& random);

  // A step's version is its label. Aborted if a blob that it shares with others
  // went with one of them meanwhile. Its standard output must be its own.
  Answer Publish(const Step& step, bool replace);
  Answer Lookup(const Fingerprint& fingerprint, bool peek);
  // The same two in the Remote Execution API, where an update always replaces.
  Answer UpdateAction(const Step& step);
  Answer GetAction(const Fingerprint& fingerprint);
  // NotFound if a blob is missing.
  absl::Status ReadAll(const Step& step);
  Answer Pin(const Fingerprint& fingerprint, bool pinned);
  Answer IsPinned(const Fingerprint& fingerprint);
  Answer Evict(const Fingerprint& fingerprint, bool force);

  absl::Status SetQuota(uint64_t size_bytes);
  absl::Status Collect(bool end_holds);
  // The daemon's own check of the whole store, which reads every byte.
  absl::Status Check();
  absl::StatusOr<uint64_t> SizeBytes();

 private:
  template <typename Response, typename Request>
  absl::StatusOr<Response> Call(const std::string& method, Request request);
  const std::shared_ptr<grpc::Channel>& AnyChannel();
  absl::Status Upload(const Step& step);
  absl::Status Stream(const Digest& digest, const std::string& bytes);
  Answer ReadStream(const Digest& digest);

  Channels channels_;
  std::string namespace_name_;
  std::mt19937_64& random_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_FAULTS_CALLS_H_
