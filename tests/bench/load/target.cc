#include "tests/bench/load/target.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "common/files.h"
#include "common/limits.h"

namespace hasrun::load {

Target::Target(Options options) : options_(std::move(options)) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // So that a server which has just started is noticed at once.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 100);
  arguments.SetMaxReceiveMessageSize(-1);
  channel_ = grpc::CreateCustomChannel(
      options_.address,
      options_.certificate_path.empty()
          ? grpc::InsecureChannelCredentials()
          : grpc::SslCredentials(
                {Must(ReadFile(options_.certificate_path, limits::kMiB))}),
      arguments);
}

void Target::Prepare(grpc::ClientContext& context) const {
  if (options_.secret.empty()) return;
  context.AddMetadata("authorization", "Bearer " + options_.secret);
}

uint64_t Target::Make(const Calls& calls, uint64_t count,
                      double seconds) const {
  struct Pending {
    grpc::ClientContext context;
    grpc::ByteBuffer response;
    grpc::Status status;
  };
  grpc::GenericStub stub(channel_);
  grpc::CompletionQueue queue;
  const std::string method = calls.method;
  const absl::Time end = absl::Now() + absl::Seconds(seconds);
  uint64_t started = 0;
  uint64_t ended = 0;
  while (true) {
    while (started < count && started < ended + calls.in_flight &&
           absl::Now() < end) {
      auto* call = new Pending;
      Prepare(call->context);
      const grpc::Slice request(calls.request(started++));
      const auto reader =
          stub.PrepareUnaryCall(&call->context, method, {&request, 1}, &queue);
      reader->StartCall();
      reader->Finish(&call->response, &call->status, call);
    }
    if (ended == started) return ended;
    void* tag = nullptr;
    bool ok = false;
    Require(queue.Next(&tag, &ok), "a call to end");
    const std::unique_ptr<Pending> call(static_cast<Pending*>(tag));
    Must(FromGrpc(call->status));
    calls.check(call->response);
    ++ended;
  }
}

Json Target::Measure(absl::FunctionRef<uint64_t()> work) const {
  Require(channel_->WaitForConnected(std::chrono::system_clock::now() +
                                     std::chrono::seconds(10)),
          "a connection");
  const auto cpu = [&] { return options_.pid ? CpuSeconds(options_.pid) : 0; };
  const double cpu_before = cpu();
  uint64_t operations = 0;
  const double seconds = Seconds([&] { operations = work(); });
  return {{"operations", operations},
          {"seconds", seconds},
          {"server_cpu_seconds", cpu() - cpu_before}};
}

std::string ToString(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  Must(FromGrpc(buffer.DumpToSingleSlice(&slice)));
  return {slice.begin(), slice.end()};
}

void Require(bool condition, const char* what) {
  if (!condition) Must(absl::InternalError(absl::StrCat("expected ", what)));
}

}  // namespace hasrun::load
