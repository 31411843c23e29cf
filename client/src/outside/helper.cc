#include "client/src/outside/helper.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "client/src/base/process.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<HelperMessage> S3Helper::Ask(const HelperMessage& request) {
  using Type = HelperMessage::Type;
  ASSIGN_OR_RETURN(Descriptor socket, TakeSocket());
  RETURN_IF_ERROR(SendHelperMessage(socket.get(), request));
  while (true) {
    absl::StatusOr<HelperMessage> message = ReceiveHelperMessage(
        socket.get(), [this] { return activity_.CheckCancelled(); });
    if (!message.ok()) {
      // Lets it stop writing files and withdraw its parts, before we clean up.
      constexpr int kCleanupMillis = 3000;
      shutdown(socket.get(), SHUT_WR);
      pollfd end = {socket.get(), POLLRDHUP, 0};
      poll(&end, 1, kCleanupMillis);
      return message;
    }
    (request.type == Type::kUpload ? activity_.bytes_uploaded
                                   : activity_.bytes_downloaded) +=
        message->moved_bytes;
    if (message->type != Type::kReply) continue;
    const absl::MutexLock lock(&mutex_);
    free_.push_back(std::move(socket));
    return message;
  }
}

absl::StatusOr<Descriptor> S3Helper::TakeSocket() {
  if (const absl::MutexLock lock(&mutex_); !free_.empty()) {
    Descriptor socket = std::move(free_.back());
    free_.pop_back();
    return socket;
  }
  ASSIGN_OR_RETURN(std::string program, FindOwnProgram("hasrun-s3"));
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ERRNO_ERROR("making a socket");
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  ASSIGN_OR_RETURN(const Descriptor null, Open("/dev/null", O_WRONLY));
  const std::array<char*, 2> arguments = {program.data(), nullptr};
  // Standard error is for what a credential_process has to say.
  RETURN_IF_ERROR(RunDetached({theirs.get(), null.get(), STDERR_FILENO},
                              [&] { execv(arguments[0], arguments.data()); }));
  return ours;
}

}  // namespace hasrun
