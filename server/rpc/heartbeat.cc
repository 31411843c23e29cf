#include "server/rpc/heartbeat.h"

#include <grpcpp/generic/generic_stub.h>

#include <future>

namespace hasrun {
namespace {

void AskHealth(grpc::GenericStub& stub) {
  grpc::ClientContext context;
  const grpc::Slice nothing;
  const grpc::ByteBuffer request(&nothing, 1);
  grpc::ByteBuffer response;
  const auto answered = std::make_shared<std::promise<void>>();
  stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request,
                 &response,
                 [answered](const grpc::Status&) { answered->set_value(); });
  answered->get_future().wait();
}

}  // namespace

Heartbeat::Heartbeat(grpc::Server& server)
    : thread_([this, &server] {
        grpc::GenericStub stub(server.InProcessChannel({}));
        while (!stop_.WaitForNotificationWithTimeout(absl::Milliseconds(500))) {
          AskHealth(stub);
        }
      }) {}

Heartbeat::~Heartbeat() {
  stop_.Notify();
  thread_.join();
}

}  // namespace hasrun
