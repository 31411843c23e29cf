// What an operator can do to a cache. Each function is the call of that name in
// admin.proto, where `home` is the request's namespace. All are thread-safe,
// and wait on disk.
#ifndef HASRUN_SERVER_ADMIN_ADMIN_H_
#define HASRUN_SERVER_ADMIN_ADMIN_H_

#include <string>

#include "hasrun/v1/admin.pb.h"
#include "server/admin/selection.h"
#include "server/cache/cache.h"

namespace hasrun {

struct AdminCall {
  Cache& cache;
  std::string home;
  // The caller may change no namespace but that.
  bool confined = false;
  Cancelled cancelled = [] { return false; };

  Selection Choose(const v1::Selector& selector) const {
    return {selector.all_namespaces() ? "" : home, selector};
  }
};

namespace admin {

absl::StatusOr<v1::EvictResponse> Evict(const AdminCall& call,
                                        const v1::EvictRequest& request);
absl::StatusOr<v1::PinResponse> Pin(const AdminCall& call,
                                    const v1::PinRequest& request);
absl::StatusOr<v1::ListSummariesResponse> ListSummaries(
    const AdminCall& call, const v1::ListSummariesRequest& request);
absl::StatusOr<v1::CollectResponse> Collect(const AdminCall& call,
                                            const v1::CollectRequest& request);
absl::StatusOr<v1::CheckResponse> Check(const AdminCall& call,
                                        const v1::CheckRequest& request);
absl::StatusOr<v1::BackupResponse> Backup(const AdminCall& call,
                                          const v1::BackupRequest& request);
absl::StatusOr<v1::Namespace> ConfigureNamespace(
    const AdminCall& call, const v1::ConfigureNamespaceRequest& request);
absl::StatusOr<v1::ListNamespacesResponse> ListNamespaces(
    const AdminCall& call, const v1::ListNamespacesRequest& request);
absl::StatusOr<v1::Namespace> GetNamespace(
    const AdminCall& call, const v1::GetNamespaceRequest& request);

// Fills the empty `directory` with the index and the blobs of a backup, which
// it verifies and doesn't change.
absl::StatusOr<v1::BackupResponse> Restore(const std::string& backup,
                                           const std::string& directory);
// FailedPrecondition unless `backup` is a finished backup that can be read.
absl::Status CheckBackup(const std::string& backup);

}  // namespace admin
}  // namespace hasrun

#endif  // HASRUN_SERVER_ADMIN_ADMIN_H_
