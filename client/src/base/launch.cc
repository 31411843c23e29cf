#include "client/src/base/launch.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/src/base/process.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

class Child : public Process {
 public:
  explicit Child(pid_t id) : id_(id) {}

  pid_t id() const override { return id_; }
  absl::StatusOr<int> Wait() override {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) < 0) {
      return ERRNO_ERROR("waiting for the command");
    }
    return status;
  }

 private:
  const pid_t id_;
};

}  // namespace

void Launch::Execute() const {
  std::vector<std::string> own_arguments = arguments;
  std::vector<std::string> assignments;
  assignments.reserve(variables.size());
  for (const auto& [name, value] : variables) {
    assignments.push_back(absl::StrCat(name, "=", value));
  }
  AdoptStandardDescriptors(standard_descriptors);
  sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  std::vector<char*> environment = ToArgumentVector(assignments);
  environ = environment.data();
  const std::string& program = arguments.front();
  execvp(program.c_str(), ToArgumentVector(own_arguments).data());
  const absl::Status failure = ERRNO_ERROR("hasrun: running ", Quote(program));
  WriteAll(STDERR_FILENO, absl::StrCat(failure.message(), "\n")).IgnoreError();
  _exit(absl::IsNotFound(failure) ? kNotFound : kCannotExecute);
}

absl::StatusOr<std::unique_ptr<Process>> StartChild(const Launch& launch) {
  const pid_t id = fork();
  if (id < 0) return ERRNO_ERROR("starting the command");
  if (id == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    launch.Execute();
  }
  return std::make_unique<Child>(id);
}

}  // namespace hasrun
