#ifndef HASRUN_CLIENT_AGENT_HOST_H_
#define HASRUN_CLIENT_AGENT_HOST_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "client/src/observe/roots.h"
#include "client/src/staging/session.h"

namespace hasrun::agent {

class Call;

// What the agent knows of the program that started it. They share a directory
// and an environment: a host that changes either starts another agent.
struct Host {
  Host(Session& session, Variables variables)
      : session(session),
        variables(std::move(variables)),
        roots(Roots::Find(session.workspace, this->variables, "")) {}

  Session& session;
  const Variables variables;
  const Roots roots;

  absl::Mutex mu;
  // The steps that it is computing.
  absl::flat_hash_map<uint64_t, std::shared_ptr<Call>> calls
      ABSL_GUARDED_BY(mu);
  uint64_t last_call ABSL_GUARDED_BY(mu) = 0;
  bool leaving ABSL_GUARDED_BY(mu) = false;
  // Directories that it mentioned, and that were too large to key on.
  absl::flat_hash_set<std::string> passed_over ABSL_GUARDED_BY(mu);
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_HOST_H_
