// Collect, and the calls on namespaces.
#include <algorithm>

#include "common/status.h"
#include "server/admin/admin.h"

namespace hasrun::admin {
namespace {

absl::StatusOr<v1::Namespace> DescribeNamespace(Cache& cache,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(const NamespaceUsage usage,
                   cache.storage.index.ReadUsage(name));
  const NamespaceSettings settings = cache.namespaces.Get(name);
  v1::Namespace described;
  described.set_name(name);
  described.set_quota_bytes(settings.quota_bytes);
  described.mutable_read_through()->Add(settings.read_through.begin(),
                                        settings.read_through.end());
  described.set_entries(usage.entries);
  described.set_blobs(usage.blobs);
  described.set_size_bytes(usage.size_bytes);
  return described;
}

}  // namespace

absl::StatusOr<v1::CollectResponse> Collect(const AdminCall& call,
                                            const v1::CollectRequest& request) {
  Cache& cache = call.cache;
  const absl::Time now = cache.storage.Now();
  RETURN_IF_ERROR(cache.storage.index.Recover());
  ASSIGN_OR_RETURN(const Space::Measurement before, cache.space.Measure());
  v1::CollectResponse response;
  response.set_uploads(cache.uploads.DropAbandoned(
      request.end_holds() ? now : now - cache.storage.options.hold));
  ASSIGN_OR_RETURN(const uint64_t blobs,
                   cache.evictor.ExpireHolds(request.end_holds()
                                                 ? cache.storage.NewHold().until
                                                 : now));
  response.set_blobs(blobs);
  ASSIGN_OR_RETURN(const uint64_t strays,
                   cache.copies.RemoveStrays(call.cancelled));
  response.set_strays(strays);
  RETURN_IF_ERROR(cache.storage.blob_store.DiscardSetAside());
  RETURN_IF_ERROR(cache.storage.index.Compact(nullptr));
  ASSIGN_OR_RETURN(const Space::Measurement after, cache.space.Measure());
  response.set_freed_bytes(before.disk_bytes -
                           std::min(before.disk_bytes, after.disk_bytes));
  return response;
}

absl::StatusOr<v1::Namespace> ConfigureNamespace(
    const AdminCall& call, const v1::ConfigureNamespaceRequest& request) {
  Cache& cache = call.cache;

  RETURN_IF_ERROR(
      cache.namespaces.Update(call.home, [&](NamespaceSettings& settings) {
        if (request.has_quota_bytes())
          settings.quota_bytes = request.quota_bytes();
        if (request.has_read_through()) {
          const auto& names = request.read_through().names();
          settings.read_through.assign(names.begin(), names.end());
        }
      }));
  RETURN_IF_ERROR(cache.space.Measure().status());
  cache.space.Wake();
  return DescribeNamespace(cache, call.home);
}

absl::StatusOr<v1::ListNamespacesResponse> ListNamespaces(
    const AdminCall& call, const v1::ListNamespacesRequest& request) {
  ASSIGN_OR_RETURN(auto names, call.cache.storage.index.ListUsage());
  for (const auto& [name, settings] : call.cache.namespaces.All()) {
    names.try_emplace(name);
  }
  v1::ListNamespacesResponse response;
  for (auto next = names.upper_bound(request.page_token()); next != names.end();
       ++next) {
    if (response.namespaces_size() == PageSize(request.page_size())) {
      response.set_next_page_token(std::prev(next)->first);
      break;
    }
    ASSIGN_OR_RETURN(*response.add_namespaces(),
                     DescribeNamespace(call.cache, next->first));
  }
  return response;
}

absl::StatusOr<v1::Namespace> GetNamespace(
    const AdminCall& call, const v1::GetNamespaceRequest& /*request*/) {
  return DescribeNamespace(call.cache, call.home);
}

}  // namespace hasrun::admin
