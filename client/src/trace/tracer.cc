#include "client/src/trace/tracer.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "client/src/base/process.h"
#include "client/src/trace/python_shim.h"
#include "client/src/trace/recorder.h"

namespace hasrun {
namespace {

constexpr int kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                         PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                         PTRACE_O_EXITKILL;
constexpr int kCallEnded = SIGTRAP | 0x80;
constexpr size_t kAccessesPerMessage = 512;
// A timer interrupts the wait this often, to send what has gathered.
constexpr suseconds_t kTickMicros = 100'000;
// How long the last processes of a command, such as the one in >(gzip), get.
constexpr int kLingerTicks = 10;

volatile std::sig_atomic_t ticks = 0;

void StartTicking(suseconds_t micros) {
  struct sigaction action = {};
  action.sa_handler = [](int) { ticks = ticks + 1; };
  sigaction(SIGALRM, &action, nullptr);
  sigset_t all_but_timer;
  sigfillset(&all_but_timer);
  sigdelset(&all_but_timer, SIGALRM);
  sigprocmask(SIG_SETMASK, &all_but_timer, nullptr);
  const itimerval interval = {{0, micros}, {0, micros}};
  setitimer(ITIMER_REAL, &interval, nullptr);
}

std::optional<__ptrace_syscall_info> CallOf(pid_t id) {
  __ptrace_syscall_info info;
  if (ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info) <= 0)
    return std::nullopt;
  return info;
}

class Tracer {
 public:
  Tracer(const TraceChannel& channel, const std::string& local_directory)
      : channel_(channel),
        local_directory_(local_directory),
        recorder_([this](const Access& access) {
          Send({TraceMessage::Kind::kFetch, 0, {access}});
          // Without its input the command must not go on, and it ends with us.
          if (!channel_.Receive().ok()) _exit(1);
        }) {}

  // The command runs even if it can't be traced.
  void Start(const Launch& launch) {
    absl::StatusOr<Pipe> go = MakePipe();
    absl::StatusOr<Pipe> trouble = MakePipe();
    command_ = go.ok() && trouble.ok() ? fork() : -1;
    if (command_ < 0) _exit(1);
    if (command_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      go->write = {};
      char traced = 0;
      if (read(go->read.get(), &traced, 1) == 1) {
        WriteAll(trouble->write.get(), InstallFilter().message()).IgnoreError();
      }
      trouble->write = {};
      launch.Execute();
    }
    trouble->write = {};
    if (ptrace(PTRACE_SEIZE, command_, nullptr, kOptions) == 0) {
      WriteAll(go->write.get(), "y").IgnoreError();
      trouble_ = std::move(trouble->read);
    } else {
      NoteUntraced(std::strerror(errno));
    }
    go->write = {};
    Send({TraceMessage::Kind::kStarted, command_});
  }

  // So that nobody waits on a pipe, a lock or a connection because of us.
  void CloseOtherDescriptors() const {
    const int highest = std::max(channel_.fd(), trouble_.get());
    for (int fd = 0; fd < highest; ++fd) {
      if (fd != channel_.fd() && fd != trouble_.get()) close(fd);
    }
    CloseDescriptorsFrom(highest + 1);
  }

  void Follow() {
    StartTicking(kTickMicros);
    for (int sent_at = 0;;) {
      int status = 0;
      const pid_t id = waitpid(-1, &status, __WALL);
      if (id < 0 && errno == ECHILD) return Finish(TraceMessage::Kind::kEnded);
      if (id > 0) Handle(id, status);
      if (finished_) continue;
      if (command_status_ && ticks - ended_at_ > kLingerTicks) {
        recorder_.NoteUnseen("the command left a process running");
        Finish(TraceMessage::Kind::kEndedAndStaying);
      } else if (recorder_.waiting() >= kAccessesPerMessage ||
                 (recorder_.waiting() > 0 && ticks != sent_at)) {
        sent_at = ticks;
        Send({TraceMessage::Kind::kAccesses, 0, recorder_.Take()});
      }
    }
  }

 private:
  void Send(const TraceMessage& message) const {
    if (!channel_.Send(message).ok()) _exit(1);
  }

  void NoteUntraced(absl::string_view cause) {
    recorder_.NoteUnseen(
        absl::StrCat("commands can't be observed here (", cause, ")"));
  }

  void Finish(TraceMessage::Kind how) {
    if (std::exchange(finished_, true)) return;
    StartTicking(0);
    prctl(PR_SET_PDEATHSIG, 0);
    if (std::string cause; ReadSome(trouble_.get(), cause).value_or(false))
      NoteUntraced(cause);
    Send({how, command_status_.value_or(SIGKILL), recorder_.Take()});
  }

  void Handle(pid_t id, int status) {
    if (!WIFSTOPPED(status)) {
      recorder_.Abandon(id);
      if (id == command_ && !command_status_) {
        command_status_ = status;
        ended_at_ = ticks;
      }
      return;
    }
    const int event = status >> 16;
    const int signal_number = WSTOPSIG(status);
    Tracee tracee(id);
    auto resume = PTRACE_CONT;
    int delivered = 0;
    if (event == PTRACE_EVENT_SECCOMP) {
      if (!finished_ && BeginCall(tracee)) resume = PTRACE_SYSCALL;
    } else if (signal_number == kCallEnded) {
      if (const auto info = CallOf(id)) recorder_.End(tracee, info->exit.rval);
    } else if (event == PTRACE_EVENT_EXEC) {
      if (!finished_) AddPythonShim(tracee, local_directory_);
    } else if (event == PTRACE_EVENT_STOP) {
      // Stopped by a signal, it stays so until a SIGCONT.
      if (signal_number != SIGTRAP) resume = PTRACE_LISTEN;
    } else if (event == 0) {
      delivered = signal_number;
    }
    ptrace(resume, id, nullptr, delivered);
  }

  bool BeginCall(Tracee& tracee) {
    const std::optional<__ptrace_syscall_info> info = CallOf(tracee.id());
    if (!info) {
      if (errno != ESRCH) NoteUntraced("it takes Linux 5.3 or later");
      return false;
    }
    const SystemCall* call = SystemCallFor(info->seccomp.ret_data);
    if (call == nullptr ||
        static_cast<uint64_t>(call->number) != info->seccomp.nr) {
      recorder_.NoteUnseen("the command runs a 32-bit program");
      return false;
    }
    CallArguments arguments;
    std::copy_n(info->seccomp.args, arguments.size(), arguments.begin());
    return recorder_.Begin(tracee, *call, arguments);
  }

  const TraceChannel& channel_;
  const std::string& local_directory_;
  Recorder recorder_;
  // Gets the reason if the command couldn't install its filter.
  Descriptor trouble_;
  pid_t command_ = 0;
  std::optional<int> command_status_;
  int ended_at_ = 0;
  bool finished_ = false;
};

}  // namespace

void BecomeTracer(const Launch& launch, const TraceChannel& channel,
                  const std::string& local_directory) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Tracer tracer(channel, local_directory);
  tracer.Start(launch);
  tracer.CloseOtherDescriptors();
  tracer.Follow();
  _exit(0);
}

}  // namespace hasrun
