#ifndef HASRUN_CLIENT_AGENT_REPORTS_H_
#define HASRUN_CLIENT_AGENT_REPORTS_H_

#include <string>
#include <vector>

#include "client/agent/hosted_step.h"
#include "client/src/trace/recorder.h"
#include "client/src/trace/resolver.h"

namespace hasrun::agent {

// Takes a host's word for what a step is about to do, and makes of it what the
// tracer would have seen. So the same rules apply as to a command.
class Reports {
 public:
  Reports(Host& host, ObservedKeying& keying) : host_(host), keying_(keying) {}

  absl::Status Add(const Fields& report);

  // Something that the step made and that is still there, or "".
  std::string FindLeftover() const;

 private:
  Access Examine(Access::Op op, const std::string& path, Links links);
  void Look(Access::Op op, const std::string& path, Links links);
  void Change(Access access, bool fails);
  void Open(const std::string& path, int flags);
  void Rename(const std::string& from, const std::string& to);
  void ReadWhole(const std::string& path);
  absl::Status AddInnerStep(const Fields& report);
  void AddInnerCondition(const Condition& condition);

  Host& host_;
  ObservedKeying& keying_;
  Resolver resolver_;
  Recorder recorder_;
  std::vector<std::string> made_;
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_REPORTS_H_
