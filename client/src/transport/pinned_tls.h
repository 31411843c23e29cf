#ifndef HASRUN_CLIENT_SRC_TRANSPORT_PINNED_TLS_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_PINNED_TLS_H_

#include <grpcpp/security/credentials.h>

#include <atomic>
#include <memory>

#include "hasrun/digest.h"

namespace hasrun {

// TLS to whichever server holds the key with this pin, whatever its certificate
// says of names, dates and issuers. Sets `mismatch` on meeting another key.
std::shared_ptr<grpc::ChannelCredentials> PinnedTlsCredentials(
    const Hash& pin, std::shared_ptr<std::atomic<bool>> mismatch);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_PINNED_TLS_H_
