#include "client/src/trace/trace_channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "common/status.h"

namespace hasrun {

absl::StatusOr<std::pair<TraceChannel, TraceChannel>>
TraceChannel::CreatePair() {
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ERRNO_ERROR("making a socket pair");
  }
  return std::pair(TraceChannel(ends[0]), TraceChannel(ends[1]));
}

absl::Status TraceChannel::Send(const TraceMessage& message) const {
  std::string body(1, static_cast<char>(message.kind));
  AppendUint32(message.number, body);
  for (const Access& access : message.accesses) AppendAccess(access, body);
  std::string frame;
  AppendString(body, frame);
  return WriteAll(fd(), frame);
}

absl::StatusOr<TraceMessage> TraceChannel::Receive() const {
  ASSIGN_OR_RETURN(const std::string length, ReceiveBytes(sizeof(uint32_t)));
  ASSIGN_OR_RETURN(const std::string body,
                   ReceiveBytes(*Decoder(length).ReadUint32()));
  Decoder decoder(body);
  ASSIGN_OR_RETURN(const char kind, decoder.ReadByte());
  ASSIGN_OR_RETURN(const uint32_t number, decoder.ReadUint32());
  TraceMessage message{static_cast<TraceMessage::Kind>(kind),
                       static_cast<int32_t>(number)};
  while (!decoder.done()) {
    ASSIGN_OR_RETURN(message.accesses.emplace_back(), ReadAccess(decoder));
  }
  return message;
}

absl::StatusOr<std::string> TraceChannel::ReceiveBytes(size_t count) const {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(read(fd(), &bytes[filled], count - filled));
    if (got <= 0)
      return absl::AbortedError(
          "the process that observes the command was ended");
    filled += got;
  }
  return bytes;
}

}  // namespace hasrun
