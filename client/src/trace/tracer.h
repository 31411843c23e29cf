#ifndef HASRUN_CLIENT_SRC_TRACE_TRACER_H_
#define HASRUN_CLIENT_SRC_TRACE_TRACER_H_

#include <string>

#include "client/src/base/launch.h"
#include "client/src/trace/trace_channel.h"

namespace hasrun {

// Makes this process, a fresh fork, the command's parent and tracer. It reports
// on `channel` until the command has ended. Then it stays for as long as any
// process that the command left behind, which couldn't open a file without it.
// If it is killed, so are they.
[[noreturn]] void BecomeTracer(const Launch& launch,
                               const TraceChannel& channel,
                               const std::string& local_directory);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_TRACER_H_
