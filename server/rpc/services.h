// The services of hasrun.v1 and of the Remote Execution API, as thin adapters
// over the cache.
#ifndef HASRUN_SERVER_RPC_SERVICES_H_
#define HASRUN_SERVER_RPC_SERVICES_H_

#include <grpcpp/impl/service_type.h>

#include <functional>
#include <memory>

#include "common/join_string.h"
#include "server/cache/cache.h"
#include "server/rpc/dispatcher.h"

namespace hasrun {

std::unique_ptr<grpc::Service> NewCacheService(Cache& cache,
                                               Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewBlobsService(Cache& cache,
                                               Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewLeasesService(Cache& cache,
                                                Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewRefsService(Cache& cache,
                                              Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewAdminService(Cache& cache,
                                               Dispatcher& dispatcher);

std::unique_ptr<grpc::Service> NewCapabilitiesService(Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewActionCacheService(Cache& cache,
                                                     Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewByteStreamService(Cache& cache,
                                                    Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewCasService(Cache& cache,
                                             Dispatcher& dispatcher);

inline Lane LookupLane(Cache& cache) {
  return cache.storage.index.peers() == nullptr ? Lane::kLookup : Lane::kRead;
}

// Gives a join string for this daemon, less its secret.
using Invitation = std::function<absl::StatusOr<JoinString>()>;
std::unique_ptr<grpc::Service> NewAccessService(Cache& cache, Tokens& tokens,
                                                Dispatcher& dispatcher,
                                                Invitation invitation);

// A generated service, with the given WithRawCallbackMethod_ wrappers applied.
template <typename Service, template <typename> class... Wrappers>
struct Wrapped {
  using Type = Service;
};
template <typename Service, template <typename> class First,
          template <typename> class... Rest>
struct Wrapped<Service, First, Rest...> : Wrapped<First<Service>, Rest...> {};

}  // namespace hasrun

// Overrides the raw unary method `Name` with `Handle##Name`, in a class with a
// member `dispatcher_`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define HASRUN_UNARY_METHOD(Name, Request, Response, role, lane)             \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext* context,       \
                                 const grpc::ByteBuffer* in,                 \
                                 grpc::ByteBuffer* out) override {           \
    return dispatcher_.Serve<Request, Response>(                             \
        {#Name, role, lane}, {context, in, out},                             \
        [this](const Caller& caller, Request& request, Response& response) { \
          return Handle##Name(caller, request, response);                    \
        });                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

#endif  // HASRUN_SERVER_RPC_SERVICES_H_
