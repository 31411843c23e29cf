// `hasrun agent`: the client library for programs in other languages.
#ifndef HASRUN_CLIENT_AGENT_AGENT_H_
#define HASRUN_CLIENT_AGENT_AGENT_H_

#include "absl/status/status.h"

namespace hasrun::agent {

// Answers the requests on standard input until that ends or the parent process
// does. Threads may still be at work afterwards, so exit without clean-up.
// InvalidArgument: the input isn't made of frames.
absl::Status Serve();

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_AGENT_H_
