#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <chrono>
#include <future>

#include "absl/strings/str_join.h"
#include "common/text.h"
#include "server/rpc/listener.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

constexpr std::chrono::seconds kDrainTime{10};

void Tune(grpc::ServerBuilder& builder) {
  constexpr int kReflectionThreads = 8;
  builder.SetMaxReceiveMessageSize(limits::kMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(size_t{1} << 30)
                               .SetMaxThreads(kReflectionThreads));
  // Or a second daemon would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Clients may ping every 10 s. Ours end the streams of those that are gone.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
}

absl::StatusOr<std::vector<Listener>> ParseListeners(
    const RpcOptions& options) {
  std::vector<Listener> listeners;
  for (const std::string& address : options.listen) {
    ASSIGN_OR_RETURN(Listener listener, Listener::Parse(address));
    if (!listener.is_unix() && !options.insecure) {
      return InvalidArgument(
          "anyone who can reach ", Quote(address),
          " could read and write the cache; pass --insecure to allow that, or "
          "listen on unix:PATH");
    }
    listeners.push_back(std::move(listener));
  }
  return listeners;
}

}  // namespace

struct RpcServer::Parts {
  Parts(Cache& cache, const RpcOptions& options)
      : gatekeeper(cache.namespaces), dispatcher(options, gatekeeper) {
    services.push_back(NewCacheService(cache, dispatcher));
    services.push_back(NewBlobsService(cache, dispatcher));
    services.push_back(NewAdminService(cache, dispatcher));
  }

  std::vector<Listener> listeners;
  Gatekeeper gatekeeper;
  Dispatcher dispatcher;
  std::vector<std::unique_ptr<grpc::Service>> services;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer() = default;

absl::Status RpcServer::CheckOptions(const RpcOptions& options) {
  return ParseListeners(options).status();
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    Cache& cache, const RpcOptions& options) {
  umask(077);
  auto parts = std::make_unique<Parts>(cache, options);
  ASSIGN_OR_RETURN(parts->listeners, ParseListeners(options));
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Tune(builder);
  for (const auto& service : parts->services) {
    builder.RegisterService(service.get());
  }
  std::vector<int> ports(parts->listeners.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    RETURN_IF_ERROR(parts->listeners[i].Claim());
    builder.AddListeningPort(parts->listeners[i].target(),
                             grpc::InsecureServerCredentials(), &ports[i]);
  }
  parts->server = builder.BuildAndStart();
  if (!parts->server) {
    return FailedPrecondition(
        "can't listen on ", Printable(absl::StrJoin(options.listen, " and ")),
        ": an address is in use, or is not one of this machine's");
  }
  std::unique_ptr<RpcServer> server(new RpcServer);
  for (size_t i = 0; i < ports.size(); ++i) {
    server->addresses_.push_back(parts->listeners[i].Describe(ports[i]));
  }
  server->parts_ = std::move(parts);
  return server;
}

RpcServer::~RpcServer() {
  grpc::Server& server = *parts_->server;
  auto drained = std::async(std::launch::async, [&] {
    server.Shutdown(std::chrono::system_clock::now() + kDrainTime);
  });
  // gRPC would also wait for idle clients to answer its goodbye.
  while (drained.wait_for(std::chrono::milliseconds(10)) !=
         std::future_status::ready) {
    if (IdleTime() > absl::Milliseconds(10)) {
      grpc_server_cancel_all_calls(server.c_server());
    }
  }
}

absl::Duration RpcServer::IdleTime() const {
  return parts_->dispatcher.IdleTime();
}

}  // namespace hasrun
