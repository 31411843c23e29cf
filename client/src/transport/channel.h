#ifndef HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_

#include <grpcpp/channel.h>

#include <memory>

#include "absl/status/statusor.h"
#include "client/src/config/settings.h"

namespace hasrun {

// A channel that is connected now, or why there is none. It doesn't reconnect:
// open another. Unavailable is worth another try soon; DeadlineExceeded means
// that nothing answered.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(
    const ServerSettings& settings);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_CHANNEL_H_
