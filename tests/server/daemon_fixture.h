#ifndef HASRUN_TESTS_SERVER_DAEMON_FIXTURE_H_
#define HASRUN_TESTS_SERVER_DAEMON_FIXTURE_H_

#include <grpcpp/channel.h>

#include <memory>
#include <string>
#include <vector>

#include "hasrun/v1/blobs.pb.h"
#include "hasrun/v1/cache.pb.h"
#include "server/daemon.h"
#include "tests/server/step.h"

namespace hasrun {

void AddBlob(const std::string& bytes, v1::Blob& blob);
// With all of the step's blobs.
v1::PublishRequest RequestOf(const Step& step);

// A connection of its own.
std::shared_ptr<grpc::Channel> Connect(const std::string& address);

// Makes a call of any shape, and returns all the messages of its answer.
// `method` is "/PACKAGE.SERVICE/METHOD".
absl::StatusOr<std::vector<std::string>> Exchange(
    const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
    const std::vector<std::string>& requests);

// A unary call. `method` is as above, or "SERVICE/METHOD" in hasrun.v1.
template <typename Response = v1::WriteBatchResponse>
absl::StatusOr<Response> CallOn(const std::shared_ptr<grpc::Channel>& channel,
                                const std::string& method,
                                const google::protobuf::Message& request) {
  ASSIGN_OR_RETURN(
      const std::vector<std::string> answer,
      Exchange(channel, method[0] == '/' ? method : "/hasrun.v1." + method,
               {request.SerializeAsString()}));
  Response response;
  EXPECT_TRUE(response.ParseFromString(answer.at(0)));
  return response;
}

// A real daemon in a scratch directory, and a gRPC channel to it.
class DaemonFixture : public testing::Test {
 protected:
  void SetUp() override { Start({}); }

  // Stops the daemon that runs, if one does, and keeps its data.
  void Start(RpcOptions rpc, CacheOptions cache = {});

  // The first message of the answer.
  absl::StatusOr<std::string> CallRaw(const std::string& method,
                                      const std::string& request);
  template <typename Response = v1::WriteBatchResponse>
  absl::StatusOr<Response> Call(const std::string& method,
                                const google::protobuf::Message& request) {
    return CallOn<Response>(channel_, method, request);
  }

  ScratchDirectory scratch_;
  std::unique_ptr<Daemon> daemon_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_DAEMON_FIXTURE_H_
