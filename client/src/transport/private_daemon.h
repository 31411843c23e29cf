#ifndef HASRUN_CLIENT_SRC_TRANSPORT_PRIVATE_DAEMON_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_PRIVATE_DAEMON_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "common/files.h"

namespace hasrun {

// A non-blocking connection to the Unix socket at `path`, of any length.
absl::StatusOr<Descriptor> ConnectUnixSocket(const std::string& path);

// A connection to this user's daemon on this host, which is started if it isn't
// running. Any number of processes may call this at once.
absl::StatusOr<Descriptor> ConnectPrivateDaemon(uint64_t max_size_bytes);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_PRIVATE_DAEMON_H_
