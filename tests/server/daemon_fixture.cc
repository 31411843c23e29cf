#include "tests/server/daemon_fixture.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "proto/grpc_status.h"

namespace hasrun {

void AddBlob(const std::string& bytes, v1::Blob& blob) {
  *blob.mutable_digest() = MessageOf(Digest::Of(bytes));
  blob.set_data(bytes);
}

v1::PublishRequest RequestOf(const Step& step) {
  v1::PublishRequest request;
  *request.mutable_entry() = step.publication().entry;
  for (const auto& blob : step.blobs()) {
    AddBlob(blob.second, *request.add_blobs());
  }
  return request;
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

absl::StatusOr<std::vector<std::string>> Exchange(
    const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
    const std::vector<std::string>& requests) {
  grpc::CompletionQueue queue;
  const auto await = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  grpc::ClientContext context;
  const auto call =
      grpc::GenericStub(channel).PrepareCall(&context, method, &queue);
  call->StartCall(&queue);
  bool open = await();
  for (size_t i = 0; open && i < requests.size(); ++i) {
    const grpc::Slice slice(requests[i]);
    grpc::WriteOptions options;
    if (i + 1 == requests.size()) options.set_last_message();
    call->Write(grpc::ByteBuffer(&slice, 1), options, &queue);
    open = await();
  }
  std::vector<std::string> answer;
  while (true) {
    grpc::ByteBuffer message;
    call->Read(&message, &queue);
    if (!await()) break;
    grpc::Slice whole;
    EXPECT_TRUE(message.DumpToSingleSlice(&whole).ok());
    answer.emplace_back(reinterpret_cast<const char*>(whole.begin()),
                        whole.size());
  }
  grpc::Status status;
  call->Finish(&status, &queue);
  await();
  RETURN_IF_ERROR(FromGrpc(status));
  return answer;
}

void DaemonFixture::Start(RpcOptions rpc, CacheOptions cache) {
  daemon_.reset();
  ASSERT_OK_AND_ASSIGN(daemon_, Daemon::Start({.directory = scratch_ / "data",
                                               .rpc = std::move(rpc),
                                               .cache = std::move(cache)}));
  channel_ = Connect(daemon_->addresses()[0]);
}

absl::StatusOr<std::string> DaemonFixture::CallRaw(const std::string& method,
                                                   const std::string& request) {
  ASSIGN_OR_RETURN(const std::vector<std::string> answer,
                   Exchange(channel_, method, {request}));
  return answer.at(0);
}

}  // namespace hasrun
