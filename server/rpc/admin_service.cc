#include <utility>

#include "hasrun/v1/admin.grpc.pb.h"
#include "server/admin/admin.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

using AdminMethods =
    Wrapped<v1::Admin::Service, v1::Admin::WithRawCallbackMethod_Evict,
            v1::Admin::WithRawCallbackMethod_Pin,
            v1::Admin::WithRawCallbackMethod_ListSummaries,
            v1::Admin::WithRawCallbackMethod_Collect,
            v1::Admin::WithRawCallbackMethod_Check,
            v1::Admin::WithRawCallbackMethod_Backup,
            v1::Admin::WithRawCallbackMethod_ConfigureNamespace,
            v1::Admin::WithRawCallbackMethod_ListNamespaces,
            v1::Admin::WithRawCallbackMethod_GetNamespace>::Type;

class AdminService final : public AdminMethods {
 public:
  AdminService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* Serve(
      const Method& method, const UnaryCall& call,
      absl::StatusOr<Response> (*act)(const AdminCall&, const Request&)) {
    return dispatcher_.Serve<Request, Response>(
        method, call,
        [this, act, context = call.context](
            const Caller& caller, const Request& request, Response& response) {
          const bool confined = caller.role != Role::kOperator;
          if constexpr (requires { request.selector(); }) {
            if (confined && request.selector().all_namespaces()) {
              return absl::PermissionDeniedError(
                  "only an admin of every namespace may choose entries in all");
            }
            RETURN_IF_ERROR(CheckCount("fingerprints",
                                       request.selector().fingerprints_size(),
                                       limits::kBatchItems));
          }
          ASSIGN_OR_RETURN(response,
                           act({cache_, caller.scope.home, confined,
                                [context] { return context->IsCancelled(); }},
                               request));
          return absl::OkStatus();
        });
  }

#define HASRUN_ADMIN_METHOD(Name, role, lane)                            \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext* context,   \
                                 const grpc::ByteBuffer* in,             \
                                 grpc::ByteBuffer* out) override {       \
    return Serve({#Name, role, lane}, {context, in, out}, &admin::Name); \
  }

  HASRUN_ADMIN_METHOD(Evict, Role::kAdmin, Lane::kLong)
  HASRUN_ADMIN_METHOD(Pin, Role::kAdmin, Lane::kLong)
  HASRUN_ADMIN_METHOD(ListSummaries, Role::kAdmin, Lane::kLong)
  HASRUN_ADMIN_METHOD(Collect, Role::kOperator, Lane::kLong)
  HASRUN_ADMIN_METHOD(Check, Role::kOperator, Lane::kLong)
  HASRUN_ADMIN_METHOD(Backup, Role::kOperator, Lane::kLong)
  HASRUN_ADMIN_METHOD(ConfigureNamespace, Role::kOperator, Lane::kLong)
  HASRUN_ADMIN_METHOD(ListNamespaces, Role::kOperator, Lane::kRead)
  HASRUN_ADMIN_METHOD(GetNamespace, Role::kReader, Lane::kRead)

#undef HASRUN_ADMIN_METHOD

  Cache& cache_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewAdminService(Cache& cache,
                                               Dispatcher& dispatcher) {
  return std::make_unique<AdminService>(cache, dispatcher);
}

}  // namespace hasrun
