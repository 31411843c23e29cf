#ifndef HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_

#include <grpcpp/channel.h>

#include <memory>

#include "absl/status/statusor.h"
#include "client/src/config/settings.h"

namespace hasrun {

struct OpenedChannel {
  std::shared_ptr<grpc::Channel> channel;
  // Its position among the server's addresses.
  size_t member = 0;
};

// A channel that is connected now, or why there is none. It doesn't reconnect:
// open another. Of several addresses it takes the first to answer, trying them
// in a circle from the position `first`. Unavailable is worth another try soon;
// DeadlineExceeded means that nothing answered.
absl::StatusOr<OpenedChannel> OpenChannel(const ServerSettings& settings,
                                          size_t first);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_
