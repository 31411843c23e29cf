#include "client/src/trace/traced_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <utility>

#include "client/src/trace/tracer.h"
#include "common/status.h"

namespace hasrun {
namespace {

class TracedProcess : public Process {
 public:
  TracedProcess(pid_t id, pid_t tracer, TraceChannel channel,
                TraceListener listener)
      : id_(id),
        tracer_(tracer),
        channel_(std::move(channel)),
        listener_(std::move(listener)) {}

  pid_t id() const override { return id_; }
  absl::StatusOr<int> Wait() override {
    while (true) {
      ASSIGN_OR_RETURN(TraceMessage message, channel_.Receive());
      if (message.kind == TraceMessage::Kind::kFetch) {
        const absl::Status fetched =
            listener_.on_pointer(message.accesses.front());
        if (!fetched.ok()) shutdown(channel_.fd(), SHUT_RDWR);
        RETURN_IF_ERROR(fetched);
        RETURN_IF_ERROR(channel_.Send({TraceMessage::Kind::kFetch}));
        continue;
      }
      listener_.on_accesses(std::move(message.accesses));
      if (message.kind == TraceMessage::Kind::kAccesses) continue;
      // This is what counts the command's time and memory as ours, for `time`.
      if (message.kind == TraceMessage::Kind::kEnded) {
        TEMP_FAILURE_RETRY(waitpid(tracer_, nullptr, 0));
      }
      return message.number;
    }
  }

 private:
  const pid_t id_;
  const pid_t tracer_;
  const TraceChannel channel_;
  const TraceListener listener_;
};

}  // namespace

// The tracer is a process of its own so that it can outlast hasrun. It is
// forked from threads that may hold any lock, so it keeps to system calls and
// malloc.
absl::StatusOr<std::unique_ptr<Process>> StartTraced(
    const Launch& launch, const std::string& local_directory,
    TraceListener listener) {
  ASSIGN_OR_RETURN(auto channels, TraceChannel::CreatePair());
  pid_t tracer = 0;
  {
    const TraceChannel tracers_end = std::move(channels.second);
    tracer = fork();
    if (tracer < 0) return ERRNO_ERROR("starting the command");
    if (tracer == 0) BecomeTracer(launch, tracers_end, local_directory);
  }
  ASSIGN_OR_RETURN(const TraceMessage started, channels.first.Receive());
  return std::make_unique<TracedProcess>(
      started.number, tracer, std::move(channels.first), std::move(listener));
}

}  // namespace hasrun
