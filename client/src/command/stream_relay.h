#ifndef HASRUN_CLIENT_SRC_COMMAND_STREAM_RELAY_H_
#define HASRUN_CLIENT_SRC_COMMAND_STREAM_RELAY_H_

#include <array>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "client/src/base/process.h"
#include "client/src/step/streams.h"

namespace hasrun {

// Passes a command's standard output and error on as they come, and keeps them.
class StreamRelay {
 public:
  struct Ending {
    // Not OK if the caller didn't get it all.
    absl::Status delivery;
    // If set, why what was kept can't be stored.
    std::string incomplete;
  };

  static absl::StatusOr<std::unique_ptr<StreamRelay>> Create(Streams& streams);
  ~StreamRelay() { Finish(); }

  // For the command to write to.
  int output_fd() const { return lanes_[0].pipe.write.get(); }
  int error_fd() const { return lanes_[1].pipe.write.get(); }

  // Once the command has started.
  void Start();
  // Once it has ended. A process that it left running keeps its streams, served
  // by a process of their own.
  Ending Finish();

 private:
  struct Lane {
    Pipe pipe;
    int destination = -1;
    Spool* spool = nullptr;
  };

  StreamRelay() = default;
  void Run();
  void Pass(Lane& lane);
  void HandOver(Lane& lane);

  std::array<Lane, 2> lanes_;
  // Closed when the command has ended.
  Pipe running_;
  std::string chunk_;
  Ending ending_;
  std::thread thread_;
};

// Writes kept streams to this process's own.
absl::Status ReplayStreams(const Streams& streams);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_STREAM_RELAY_H_
