#ifndef HASRUN_CLIENT_AGENT_CALL_H_
#define HASRUN_CLIENT_AGENT_CALL_H_

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/agent/hosted_step.h"
#include "client/agent/reports.h"
#include "client/agent/values.h"

namespace hasrun::agent {

// Runs a step on a thread of its own, and holds it at the point where it must
// be computed until the host says that it has been. Thread-safe.
class Call {
 public:
  struct Ending {
    // Set if the computation failed.
    absl::Status failure;
    // If set, why the result is not to be stored.
    std::string unstorable;
    // More outputs, which the recipe doesn't name.
    NamedBytes files;
    std::vector<std::string> left_out;
    // Absolute paths that the step was given as text.
    std::vector<std::string> texts;
    // Directories of this caller's own, which no shared result may spell out.
    std::vector<std::string> own_directories;
  };

  Call(Host& host, HostedStep hosted);
  ~Call();

  // Returns whether the host must compute. If not, the call is over.
  bool Start();

  // In place of Start: what that would find.
  absl::Status Explain(Reply& reply);

  // While the host computes. After an error, nothing will be stored.
  absl::Status Note(absl::Span<const Fields> reports);
  absl::Status Append(absl::string_view value);
  // Returns once the call is over.
  void End(Ending ending);

  // How it ended, or else why the host must compute.
  absl::Status Describe(Reply& reply);

 private:
  enum class State { kLooking, kComputing, kOver };

  void Run();
  absl::StatusOr<std::string> AwaitHost(Streams& streams);
  absl::Status KeepValue(const Streams& streams);
  absl::Status Complete(Capture& capture);
  absl::Status WhileComputing(absl::FunctionRef<absl::Status()> act);

  Host& host_;
  HostedStep hosted_;
  std::unique_ptr<Keying> keying_;
  std::optional<Reports> reports_;
  std::thread thread_;
  // The running step's own until it is over, but for the time it is held.
  StepResult result_;
  absl::Status status_;
  std::optional<std::string> value_;

  absl::Mutex mu_;
  State state_ ABSL_GUARDED_BY(mu_) = State::kLooking;
  Streams* streams_ ABSL_GUARDED_BY(mu_) = nullptr;
  absl::Status first_error_ ABSL_GUARDED_BY(mu_);
  std::optional<Ending> ending_ ABSL_GUARDED_BY(mu_);
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_CALL_H_
