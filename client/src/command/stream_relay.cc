#include "client/src/command/stream_relay.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "client/src/command/terminal_text.h"
#include "common/status.h"

namespace hasrun {
namespace {

// For the last processes of a command, such as the one in >(gzip), to end.
constexpr absl::Duration kLingerTime = absl::Seconds(1);

}  // namespace

absl::StatusOr<std::unique_ptr<StreamRelay>> StreamRelay::Create(
    Streams& streams) {
  std::unique_ptr<StreamRelay> relay(new StreamRelay);
  relay->lanes_[0] = {{}, STDOUT_FILENO, &streams.output};
  relay->lanes_[1] = {{}, STDERR_FILENO, &streams.error};
  for (Lane& lane : relay->lanes_) {
    ASSIGN_OR_RETURN(lane.pipe, MakePipe());
  }
  ASSIGN_OR_RETURN(relay->running_, MakePipe());
  return relay;
}

void StreamRelay::Start() {
  for (Lane& lane : lanes_) lane.pipe.write = {};
  thread_ = std::thread([this] { Run(); });
}

StreamRelay::Ending StreamRelay::Finish() {
  running_.write = {};
  if (thread_.joinable()) thread_.join();
  return ending_;
}

void StreamRelay::Run() {
  absl::Time deadline = absl::InfiniteFuture();
  while (lanes_[0].pipe.read.valid() || lanes_[1].pipe.read.valid()) {
    std::array<pollfd, 3> ready = {{{lanes_[0].pipe.read.get(), POLLIN, 0},
                                    {lanes_[1].pipe.read.get(), POLLIN, 0},
                                    {running_.read.get(), POLLIN, 0}}};
    const absl::Duration left =
        std::max(deadline - absl::Now(), absl::ZeroDuration());
    poll(ready.data(), ready.size(),
         running_.read.valid()
             ? -1
             : static_cast<int>(absl::ToInt64Milliseconds(left)) + 1);
    if (ready[2].revents != 0) {
      running_.read = {};
      deadline = absl::Now() + kLingerTime;
    }
    for (size_t i = 0; i < lanes_.size(); ++i) {
      if (!lanes_[i].pipe.read.valid()) continue;
      const bool has_writer = (ready[i].revents & POLLHUP) == 0;
      if (has_writer && left == absl::ZeroDuration()) {
        HandOver(lanes_[i]);
      } else if (ready[i].revents != 0) {
        Pass(lanes_[i]);
      }
    }
  }
}

void StreamRelay::Pass(Lane& lane) {
  const bool more = ReadSome(lane.pipe.read.get(), chunk_).value_or(false);
  const absl::Status delivered =
      more ? WriteToCaller(lane.destination, chunk_) : absl::OkStatus();
  ending_.delivery.Update(delivered);
  if (!more || !delivered.ok()) {
    // The command's next write fails, as it would have without us.
    lane.pipe.read = {};
  } else if (ending_.incomplete.empty()) {
    ending_.incomplete = std::string(lane.spool->Append(chunk_).message());
  }
}

void StreamRelay::HandOver(Lane& lane) {
  ending_.incomplete = "the command left a process running";
  const Descriptor destination(fcntl(lane.destination, F_DUPFD_CLOEXEC, 3));
  RunDetached({lane.pipe.read.get(), destination.get(), destination.get()},
              [&] {
                while (ReadSome(STDIN_FILENO, chunk_).value_or(false) &&
                       WriteToCaller(STDOUT_FILENO, chunk_).ok()) {
                }
              })
      .IgnoreError();
  lane.pipe.read = {};
}

absl::Status ReplayStreams(const Streams& streams) {
  const auto replay = [](const Spool& spool, int fd) {
    const bool terminal = isatty(fd) != 0;
    return spool.ForEachChunk([&](absl::string_view chunk) {
      return terminal ? WriteToCaller(fd, ForTerminal(chunk))
                      : WriteToCaller(fd, chunk);
    });
  };
  RETURN_IF_ERROR(replay(streams.output, STDOUT_FILENO));
  return replay(streams.error, STDERR_FILENO);
}

}  // namespace hasrun
