// The Remote Execution API's ActionCache and Capabilities.
#include <utility>

#include "proto/reapi_convert.h"
#include "reapi/remote_execution.grpc.pb.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

using ActionCacheMethods =
    Wrapped<reapi::ActionCache::Service,
            reapi::ActionCache::WithRawCallbackMethod_GetActionResult,
            reapi::ActionCache::WithRawCallbackMethod_UpdateActionResult>::Type;

class ActionCacheService final : public ActionCacheMethods {
 public:
  ActionCacheService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(GetActionResult, reapi::GetActionResultRequest,
                      std::string, Role::kReader, LookupLane(cache_))
  HASRUN_UNARY_METHOD(UpdateActionResult, reapi::UpdateActionResultRequest,
                      reapi::ActionResult, Role::kWriter, Lane::kWrite)

  absl::Status HandleGetActionResult(
      const Caller& caller, const reapi::GetActionResultRequest& request,
      std::string& response) {
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    ASSIGN_OR_RETURN(auto found, cache_.actions.Get(caller.scope, request));
    if (!found) return absl::NotFoundError("the action has no result here");
    response = *std::move(found);
    return absl::OkStatus();
  }

  absl::Status HandleUpdateActionResult(
      const Caller& caller, reapi::UpdateActionResultRequest& request,
      reapi::ActionResult& response) {
    RETURN_IF_ERROR(CheckDigestFunction(request.digest_function()));
    ASSIGN_OR_RETURN(const Digest action, FromProto(request.action_digest()));
    if (!request.has_action_result()) {
      return InvalidArgument("the request has no result");
    }
    response = std::move(*request.mutable_action_result());
    return cache_.actions.Update(caller.scope, caller.user, action, response);
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
};

class CapabilitiesService final
    : public reapi::Capabilities::WithRawCallbackMethod_GetCapabilities<
          reapi::Capabilities::Service> {
 public:
  explicit CapabilitiesService(Dispatcher& dispatcher)
      : dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(GetCapabilities, reapi::GetCapabilitiesRequest,
                      reapi::ServerCapabilities, Role::kReader, Lane::kRead)

  absl::Status HandleGetCapabilities(
      const Caller& caller, const reapi::GetCapabilitiesRequest& /*request*/,
      reapi::ServerCapabilities& response) {
    reapi::CacheCapabilities& cache = *response.mutable_cache_capabilities();
    cache.add_digest_functions(reapi::DigestFunction::SHA256);
    cache.mutable_action_cache_update_capabilities()->set_update_enabled(
        caller.role >= Role::kWriter);
    cache.set_max_batch_total_size_bytes(limits::kBatchBytes);
    cache.add_supported_compressors(reapi::Compressor::ZSTD);
    cache.add_supported_batch_update_compressors(reapi::Compressor::ZSTD);
    cache.set_max_cas_blob_size_bytes(limits::kBlobBytes);
    cache.set_symlink_absolute_path_strategy(
        reapi::SymlinkAbsolutePathStrategy::ALLOWED);
    response.mutable_low_api_version()->set_major(2);
    response.mutable_high_api_version()->set_major(2);
    response.mutable_high_api_version()->set_minor(3);
    return absl::OkStatus();
  }

  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewActionCacheService(Cache& cache,
                                                     Dispatcher& dispatcher) {
  return std::make_unique<ActionCacheService>(cache, dispatcher);
}

std::unique_ptr<grpc::Service> NewCapabilitiesService(Dispatcher& dispatcher) {
  return std::make_unique<CapabilitiesService>(dispatcher);
}

}  // namespace hasrun
