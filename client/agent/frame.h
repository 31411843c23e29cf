// The agent's messages on the wire. docs/agent.md has the format.
#ifndef HASRUN_CLIENT_AGENT_FRAME_H_
#define HASRUN_CLIENT_AGENT_FRAME_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/limits.h"

namespace hasrun::agent {

inline constexpr size_t kHeaderBytes = 256 * limits::kMiB;
inline constexpr size_t kDataBytes = 1024 * limits::kMiB;

struct Frame {
  // JSON.
  std::string header;
  // Raw bytes, which the header refers to by position.
  std::string data;
};

// Takes nothing past the frame's end from `fd`. Nothing: the stream ended
// between frames. After an error, the stream is of no more use.
absl::StatusOr<std::optional<Frame>> ReadFrame(int fd);

absl::Status WriteFrame(int fd, const Frame& frame);

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_FRAME_H_
