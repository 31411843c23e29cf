#ifndef HASRUN_CLIENT_AGENT_HOSTED_STEP_H_
#define HASRUN_CLIENT_AGENT_HOSTED_STEP_H_

#include <string>
#include <vector>

#include "client/agent/host.h"
#include "client/agent/message.h"
#include "client/src/observe/observed_keying.h"
#include "client/src/step/step_runner.h"

namespace hasrun::agent {

// A step that the host computes, as a request describes it.
struct HostedStep {
  // Errors are left in `fields`.
  static HostedStep Read(Host& host, const Fields& fields);

  // Adds what sets one step of a batch apart from the others.
  void AddOwn(const Fields& fields);

  // Turns programs and mentions into inputs. Call once, after AddOwn.
  absl::Status Resolve(Host& host);

  // Refers to this and to `host`.
  ObservedKeying::Subject AsSubject(const Host& host) const;

  Step step;
  Work work;
  // Whether the host reports what the step does.
  bool observed = false;
  RunSettings settings;
  std::vector<std::string> variables;
  std::vector<std::string> programs;
  // Inputs where that makes sense: paths that need not exist, and text that
  // happens to name something.
  std::vector<std::string> paths;
  std::vector<std::string> mentions;
  // What the user should know.
  std::vector<std::string> notices;
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_HOSTED_STEP_H_
