#ifndef HASRUN_CLIENT_SRC_LOCAL_PATH_LOCK_H_
#define HASRUN_CLIENT_SRC_LOCAL_PATH_LOCK_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/files.h"

namespace hasrun {

// Keeps this user's other steps on this host away from `paths`, and from all
// that is in or around them, until the descriptor is closed. Otherwise one step
// could publish what another has half written. Calls `on_wait` before waiting.
absl::StatusOr<Descriptor> LockPaths(const std::string& local_directory,
                                     absl::Span<const std::string> paths,
                                     absl::FunctionRef<void()> on_wait);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_PATH_LOCK_H_
