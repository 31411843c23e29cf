// One function for each request of docs/agent.md. Any thread may call them.
#ifndef HASRUN_CLIENT_AGENT_OPERATIONS_H_
#define HASRUN_CLIENT_AGENT_OPERATIONS_H_

#include "absl/status/status.h"
#include "client/agent/host.h"
#include "client/agent/message.h"

namespace hasrun::agent {

using Operation = absl::Status(Host& host, const Fields& request, Reply& reply);

// Files, values and entries, with no step around them.
Operation HashFiles, Lookup, Store, Restore, Read, Traffic;

Operation GetNames, SetNames, DeleteNames, ListNames;

// Steps that the host computes.
Operation Find, Explain, Begin, Note, Append, Finish, Abandon;

// Gives up the calls that are open, and those that open later.
void AbandonAll(Host& host);

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_OPERATIONS_H_
