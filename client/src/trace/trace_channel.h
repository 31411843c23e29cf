// The socket between the tracer and hasrun.
#ifndef HASRUN_CLIENT_SRC_TRACE_TRACE_CHANNEL_H_
#define HASRUN_CLIENT_SRC_TRACE_TRACE_CHANNEL_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/trace/access.h"
#include "common/files.h"

namespace hasrun {

struct TraceMessage {
  enum class Kind : char {
    // `number` is the command's process id.
    kStarted,
    kAccesses,
    // The one access meets a pointer. The command waits for this as the answer.
    kFetch,
    // `number` is its status as waitpid gives it. This is the last message.
    kEnded,
    // The same, but the tracer stays for processes that the command left.
    kEndedAndStaying,
  };

  Kind kind = Kind::kAccesses;
  int32_t number = 0;
  std::vector<Access> accesses;
};

class TraceChannel {
 public:
  static absl::StatusOr<std::pair<TraceChannel, TraceChannel>> CreatePair();

  int fd() const { return socket_.get(); }

  // Each fails once the other side has gone.
  absl::Status Send(const TraceMessage& message) const;
  absl::StatusOr<TraceMessage> Receive() const;

 private:
  explicit TraceChannel(int fd) : socket_(fd) {}
  absl::StatusOr<std::string> ReceiveBytes(size_t count) const;

  Descriptor socket_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_TRACE_CHANNEL_H_
