#include "client/src/transport/lookup_merger.h"

#include <iterator>

#include "absl/synchronization/notification.h"
#include "common/status.h"

namespace hasrun {

struct LookupMerger::Batch {
  std::vector<Fingerprint> fingerprints;
  absl::StatusOr<std::vector<std::optional<Hit>>> answers;
  int callers = 0;
  absl::Notification answered;
};

absl::StatusOr<std::vector<std::optional<Hit>>> LookupMerger::Lookup(
    absl::Span<const Fingerprint> fingerprints) {
  // Two, so that the server works on one while this side reads the other.
  constexpr int kMostInFlight = 2;
  const auto may_send = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return in_flight_ < kMostInFlight;
  };
  std::shared_ptr<Batch> batch;
  size_t first = 0;
  bool leads = false;
  {
    const absl::MutexLock lock(&mu_);
    leads = gathering_ == nullptr;
    if (leads) gathering_ = std::make_shared<Batch>();
    batch = gathering_;
    ++batch->callers;
    first = batch->fingerprints.size();
    batch->fingerprints.insert(batch->fingerprints.end(), fingerprints.begin(),
                               fingerprints.end());
    if (leads) {
      mu_.Await(absl::Condition(&may_send));
      ++in_flight_;
      gathering_ = nullptr;
    }
  }
  if (leads) {
    batch->answers = LookupEntries(connection_, batch->fingerprints, options_);
    batch->answered.Notify();
    const absl::MutexLock lock(&mu_);
    --in_flight_;
  }
  batch->answered.WaitForNotification();
  if (leads && batch->callers == 1) {
    return std::move(batch->answers);
  }
  RETURN_IF_ERROR(batch->answers.status());
  const auto mine = std::make_move_iterator(batch->answers->data() + first);
  return std::vector<std::optional<Hit>>(mine, mine + std::ssize(fingerprints));
}

}  // namespace hasrun
