#ifndef HASRUN_CLIENT_SRC_OUTSIDE_HELPER_H_
#define HASRUN_CLIENT_SRC_OUTSIDE_HELPER_H_

#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/src/base/activity.h"
#include "client/src/outside/helper_protocol.h"
#include "common/files.h"

namespace hasrun {

// Reaches S3 through hasrun-s3, since loading libcurl would slow every start.
// A helper is started when none is free, and ends with this object or this
// process. Thread-safe.
class S3Helper {
 public:
  explicit S3Helper(Activity& activity) : activity_(activity) {}

  // Fails only if there is no reply, which has its own status.
  absl::StatusOr<HelperMessage> Ask(const HelperMessage& request);

 private:
  absl::StatusOr<Descriptor> TakeSocket() ABSL_LOCKS_EXCLUDED(mutex_);

  Activity& activity_;
  absl::Mutex mutex_;
  std::vector<Descriptor> free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OUTSIDE_HELPER_H_
