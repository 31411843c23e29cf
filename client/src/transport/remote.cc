#include "client/src/transport/remote.h"

#include <cstdlib>

#include "client/src/transport/connection.h"

namespace hasrun {

Remote::Remote(const ServerSettings& settings, Activity& activity)
    : connection_(std::make_unique<Connection>(settings, activity)) {}

Remote::~Remote() = default;

void Remote::set_patience(absl::Duration patience) {
  connection_->set_patience(patience);
}

void Remote::Cancel() { connection_->Cancel(); }

void SilenceTransportLog() { setenv("GRPC_VERBOSITY", "NONE", 0); }

}  // namespace hasrun
