#ifndef HASRUN_CLIENT_SRC_TRANSPORT_LOOKUP_MERGER_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_LOOKUP_MERGER_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/src/transport/remote_cache.h"

namespace hasrun {

// Sends the lookups that gather while others are in flight as one call. A lone
// lookup goes at once. Thread-safe.
class LookupMerger {
 public:
  LookupMerger(Connection& connection, LookupOptions options)
      : connection_(connection), options_(options) {}

  absl::StatusOr<std::vector<std::optional<Hit>>> Lookup(
      absl::Span<const Fingerprint> fingerprints) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Batch;

  Connection& connection_;
  const LookupOptions options_;
  absl::Mutex mu_;
  std::shared_ptr<Batch> gathering_ ABSL_GUARDED_BY(mu_);
  int in_flight_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_LOOKUP_MERGER_H_
