#ifndef HASRUN_CLIENT_SRC_TRACE_TRACED_PROCESS_H_
#define HASRUN_CLIENT_SRC_TRACE_TRACED_PROCESS_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/base/launch.h"
#include "client/src/trace/access.h"

namespace hasrun {

// Both are called during Wait.
struct TraceListener {
  // Gets all that the command's processes do, a batch at a time and not quite
  // in `sequence` order.
  std::function<void(std::vector<Access>)> on_accesses;
  // Must replace the pointers that an access is about to meet. An error ends
  // the command, and is Wait's.
  std::function<absl::Status(const Access&)> on_pointer;
};

// Starts a command under a tracer. Its processes are killed if the calling
// thread ends before it does.
absl::StatusOr<std::unique_ptr<Process>> StartTraced(
    const Launch& launch, const std::string& local_directory,
    TraceListener listener);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_TRACED_PROCESS_H_
