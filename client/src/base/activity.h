#ifndef HASRUN_CLIENT_SRC_BASE_ACTIVITY_H_
#define HASRUN_CLIENT_SRC_BASE_ACTIVITY_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace hasrun {

// What a client's threads have done, and the flag that tells them to stop.
struct Activity {
  // Read from local files to name them. Verifying a download doesn't count.
  std::atomic<uint64_t> bytes_hashed = 0;
  std::atomic<uint64_t> bytes_uploaded = 0;
  std::atomic<uint64_t> bytes_downloaded = 0;
  std::atomic<bool> cancelled = false;

  absl::Status CheckCancelled() const {
    return cancelled ? absl::CancelledError("interrupted") : absl::OkStatus();
  }
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_ACTIVITY_H_
