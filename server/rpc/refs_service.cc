#include <utility>

#include "hasrun/v1/refs.grpc.pb.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

absl::Status CheckBatch(v1::Ref::Space space, size_t count) {
  if (!v1::Ref::Space_IsValid(space)) {
    return InvalidArgument("the refs are in an unknown space");
  }
  return CheckCount("refs", count, limits::kBatchRefs);
}

template <typename Request>
absl::StatusOr<std::vector<std::string>> ParseNames(const Request& request) {
  RETURN_IF_ERROR(CheckBatch(request.space(), request.names_size()));
  return std::vector(request.names().begin(), request.names().end());
}

void MoveRefs(std::vector<v1::Ref>& refs, Repeated<v1::Ref>& field) {
  for (v1::Ref& ref : refs) field.Add(std::move(ref));
}

using RefsMethods =
    Wrapped<v1::Refs::Service, v1::Refs::WithRawCallbackMethod_GetRefs,
            v1::Refs::WithRawCallbackMethod_SetRefs,
            v1::Refs::WithRawCallbackMethod_DeleteRefs,
            v1::Refs::WithRawCallbackMethod_ListRefs>::Type;

class RefsService final : public RefsMethods {
 public:
  RefsService(Refs& refs, Dispatcher& dispatcher)
      : refs_(refs), dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(GetRefs, v1::GetRefsRequest, v1::GetRefsResponse,
                      Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(SetRefs, v1::SetRefsRequest, v1::SetRefsResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(DeleteRefs, v1::DeleteRefsRequest, v1::DeleteRefsResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(ListRefs, v1::ListRefsRequest, v1::ListRefsResponse,
                      Role::kReader, Lane::kRead)

  absl::Status HandleGetRefs(const Caller& caller,
                             const v1::GetRefsRequest& request,
                             v1::GetRefsResponse& response) {
    ASSIGN_OR_RETURN(const auto names, ParseNames(request));
    ASSIGN_OR_RETURN(auto refs,
                     refs_.Get(caller.scope, request.space(), names));
    MoveRefs(refs, *response.mutable_refs());
    return absl::OkStatus();
  }

  absl::Status HandleSetRefs(const Caller& caller,
                             const v1::SetRefsRequest& request,
                             v1::SetRefsResponse& response) {
    RETURN_IF_ERROR(CheckBatch(request.space(), request.refs_size()));
    std::vector<v1::Ref> refs(request.refs().begin(), request.refs().end());
    if (!caller.user.empty()) {
      for (v1::Ref& ref : refs) ref.set_user(caller.user);
    }
    ASSIGN_OR_RETURN(refs,
                     refs_.Set(caller.scope, request.space(), std::move(refs),
                               request.force() ? Refs::IfBound::kReplace
                                               : Refs::IfBound::kRefuse));
    MoveRefs(refs, *response.mutable_refs());
    return absl::OkStatus();
  }

  absl::Status HandleDeleteRefs(const Caller& caller,
                                const v1::DeleteRefsRequest& request,
                                v1::DeleteRefsResponse& response) {
    ASSIGN_OR_RETURN(const auto names, ParseNames(request));
    ASSIGN_OR_RETURN(const std::vector<bool> deleted,
                     refs_.Delete(caller.scope, request.space(), names));
    response.mutable_deleted()->Add(deleted.begin(), deleted.end());
    return absl::OkStatus();
  }

  absl::Status HandleListRefs(const Caller& caller,
                              const v1::ListRefsRequest& request,
                              v1::ListRefsResponse& response) {
    RETURN_IF_ERROR(CheckBatch(request.space(), 0));
    ASSIGN_OR_RETURN(Refs::Page page,
                     refs_.List(caller.scope, request.space(), request.prefix(),
                                request.page_token()));
    MoveRefs(page.refs, *response.mutable_refs());
    response.set_next_page_token(page.next_page_token);
    return absl::OkStatus();
  }

  Refs& refs_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewRefsService(Cache& cache,
                                              Dispatcher& dispatcher) {
  return std::make_unique<RefsService>(cache.refs, dispatcher);
}

}  // namespace hasrun
