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

// Starts a command under a tracer. During Wait, `on_accesses` gets all that its
// processes do, a batch at a time and not quite in `sequence` order. They are
// killed if the calling thread ends before the command does.
absl::StatusOr<std::unique_ptr<Process>> StartTraced(
    const Launch& launch, const std::string& local_directory,
    std::function<void(std::vector<Access>)> on_accesses);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_TRACED_PROCESS_H_
