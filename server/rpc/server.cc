#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "absl/strings/str_join.h"
#include "common/text.h"
#include "proto/grpc_lifetime.h"
#include "server/rpc/heartbeat.h"
#include "server/rpc/listener.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

constexpr std::chrono::seconds kDrainTime{10};

void Tune(const RpcOptions& options, grpc::ServerBuilder& builder) {
  constexpr int kReflectionThreads = 8;
  builder.SetMaxReceiveMessageSize(limits::kMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(4 * options.max_message_memory_bytes)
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
    RETURN_IF_ERROR(listener.CheckAllowed(options));
    listeners.push_back(std::move(listener));
  }
  return listeners;
}

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(
    const ServedCertificate& certificate) {
  using grpc::experimental::FileWatcherCertificateProvider;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<FileWatcherCertificateProvider>(
          certificate.path(), certificate.path(), /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace

struct RpcServer::Parts {
  Parts(Cache& cache, Tokens& tokens, const RpcOptions& options)
      : leases(cache.leases),
        gatekeeper(cache.namespaces, tokens,
                   options.insecure ? Gatekeeper::Tcp::kOpenToAll
                                    : Gatekeeper::Tcp::kNeedsToken),
        audit_log(options.audit_log_path),
        dispatcher(options, gatekeeper, audit_log) {
    services.push_back(
        NewAccessService(cache, tokens, dispatcher,
                         [this, options] { return Invite(options); }));
    services.push_back(NewCacheService(cache, dispatcher));
    services.push_back(NewBlobsService(cache, dispatcher));
    services.push_back(NewLeasesService(cache, dispatcher));
    services.push_back(NewRefsService(cache, dispatcher));
    services.push_back(NewAdminService(cache, dispatcher));
    services.push_back(NewCapabilitiesService(dispatcher));
    services.push_back(NewActionCacheService(cache, dispatcher));
    services.push_back(NewCasService(cache, dispatcher));
    services.push_back(NewByteStreamService(cache, dispatcher));
  }

  absl::StatusOr<JoinString> Invite(const RpcOptions& options) const {
    const auto tcp = std::ranges::find(listeners, false, &Listener::is_unix);
    if (certificate == nullptr || tcp == listeners.end()) {
      return FailedPrecondition(
          "it doesn't listen with TLS, so it has no use for tokens; set one up "
          "with 'hasrund init'");
    }
    JoinString join{options.address.empty()
                        ? tcp->DescribeForOthers(ports[tcp - listeners.begin()])
                        : options.address};
    if (options.tls.pin) join.pin = certificate->facts().pin;
    return join;
  }

  std::vector<Listener> listeners;
  std::vector<int> ports;
  std::unique_ptr<ServedCertificate> certificate;
  Leases& leases;
  Gatekeeper gatekeeper;
  AuditLog audit_log;
  Dispatcher dispatcher;
  std::vector<std::unique_ptr<grpc::Service>> services;
  std::unique_ptr<grpc::Server> server;
  std::optional<Heartbeat> heartbeat;
};

RpcServer::RpcServer() = default;

absl::Status RpcServer::CheckOptions(const RpcOptions& options) {
  return ParseListeners(options).status();
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    Cache& cache, Tokens& tokens, const RpcOptions& options) {
  umask(077);
  auto parts = std::make_unique<Parts>(cache, tokens, options);
  ASSIGN_OR_RETURN(parts->listeners, ParseListeners(options));
  RETURN_IF_ERROR(parts->audit_log.CheckWritable());
  if (!options.tls.key_path.empty()) {
    ASSIGN_OR_RETURN(parts->certificate, ServedCertificate::Start(options.tls));
  }
  KeepGrpcRunning();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Tune(options, builder);
  for (const auto& service : parts->services) {
    builder.RegisterService(service.get());
  }
  std::vector<int>& ports = parts->ports;
  ports.resize(parts->listeners.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    Listener& listener = parts->listeners[i];
    RETURN_IF_ERROR(listener.Claim());
    builder.AddListeningPort(listener.target(),
                             listener.is_unix() || options.insecure
                                 ? grpc::InsecureServerCredentials()
                                 : TlsCredentials(*parts->certificate),
                             &ports[i]);
  }
  parts->server = builder.BuildAndStart();
  if (!parts->server) {
    return FailedPrecondition(
        "can't listen on ", Printable(absl::StrJoin(options.listen, " and ")),
        ": an address is in use, or is not one of this machine's");
  }
  parts->heartbeat.emplace(*parts->server);
  std::unique_ptr<RpcServer> server(new RpcServer);
  for (size_t i = 0; i < ports.size(); ++i) {
    server->addresses_.push_back(parts->listeners[i].Describe(ports[i]));
  }
  server->parts_ = std::move(parts);
  return server;
}

RpcServer::~RpcServer() {
  parts_->leases.StopHandingOver();
  parts_->heartbeat.reset();
  grpc::Server& server = *parts_->server;
  auto drained = std::async(std::launch::async, [&] {
    server.Shutdown(std::chrono::system_clock::now() + kDrainTime);
  });
  // gRPC would also wait for idle clients to answer its goodbye.
  while (drained.wait_for(std::chrono::milliseconds(10)) !=
         std::future_status::ready) {
    if (parts_->dispatcher.IdleTime() > absl::Milliseconds(10)) {
      grpc_server_cancel_all_calls(server.c_server());
    }
  }
}

absl::Duration RpcServer::IdleTime() const {
  const Leases::Totals leases = parts_->leases.totals();
  if (leases.holders + leases.waiters > 0) return absl::ZeroDuration();
  return parts_->dispatcher.IdleTime();
}

std::optional<absl::Time> RpcServer::CertificateExpiry() const {
  if (parts_->certificate == nullptr) return std::nullopt;
  return parts_->certificate->facts().expiry;
}

}  // namespace hasrun
