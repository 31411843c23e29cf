#ifndef HASRUN_CLIENT_SRC_BASE_LAUNCH_H_
#define HASRUN_CLIENT_SRC_BASE_LAUNCH_H_

#include <sys/types.h>

#include <array>
#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/base/environment.h"

namespace hasrun {

// As a shell gives them.
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// All that it takes to start a command.
struct Launch {
  // The first is searched for on the PATH in `variables`, as a shell would.
  std::vector<std::string> arguments;
  Variables variables;
  std::array<int, 3> standard_descriptors = {0, 1, 2};
  sigset_t signal_mask{};

  // Becomes the command, or says why not and exits as a shell would.
  [[noreturn]] void Execute() const;
};

// A command that has been started.
class Process {
 public:
  virtual ~Process() = default;
  virtual pid_t id() const = 0;
  // Returns its status as waitpid gives it.
  virtual absl::StatusOr<int> Wait() = 0;
};

// The child is killed if the calling thread ends first.
absl::StatusOr<std::unique_ptr<Process>> StartChild(const Launch& launch);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_LAUNCH_H_
