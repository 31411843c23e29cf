#include "client/agent/agent.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/agent/frame.h"
#include "client/agent/operations.h"
#include "client/src/step/secrets.h"
#include "client/src/trace/system_calls.h"
#include "common/status.h"
#include "common/text.h"
#include "common/version.h"

namespace hasrun::agent {
namespace {

constexpr int kProtocol = 1;
constexpr int kMostRequests = 4096;
// How soon the end of the parent is noticed, and how long leases then get to be
// given back.
constexpr absl::Duration kPulse = absl::Milliseconds(250);

constexpr std::pair<absl::string_view, Operation*> kOperations[] = {
    {"find", Find},           {"begin", Begin},
    {"note", Note},           {"append", Append},
    {"finish", Finish},       {"abandon", Abandon},
    {"explain", Explain},     {"hash", HashFiles},
    {"lookup", Lookup},       {"store", Store},
    {"restore", Restore},     {"read", Read},
    {"traffic", Traffic},     {"get_refs", GetNames},
    {"set_refs", SetNames},   {"delete_refs", DeleteNames},
    {"list_refs", ListNames},
};

Frame ErrorFrame(const Json& id, const absl::Status& status) {
  const Json error = {
      {"code", absl::AsciiStrToLower(absl::StatusCodeToString(status.code()))},
      {"message", ValidUtf8(status.message())}};
  return {Json{{"id", id}, {"error", error}}.dump()};
}

absl::StatusOr<Host*> OpenHost() {
  if (IsUnderFilter()) {
    return FailedPrecondition(
        "this process is part of a step that 'hasrun run' observes and caches");
  }
  Variables variables = CurrentVariables();
  SilenceTransportLog();
  ASSIGN_OR_RETURN(std::unique_ptr<Session> session, Session::Open(""));
  return new Host(*session.release(), std::move(variables));
}

// Idle threads wait for input together. The one that wakes reads a frame, lets
// the others wait for the next, and does the work itself: handing a request to
// another thread would cost a fifth of a small hit.
class Agent {
 public:
  absl::Status Run() {
    const pid_t parent = getppid();
    if (!Arm(EPOLL_CTL_ADD))
      return InvalidArgument("standard input must be a pipe or a socket");
    {
      const absl::MutexLock lock(&mu_);
      AddThread();
    }
    const auto host_is_gone = [&] {
      pollfd output = {STDOUT_FILENO, 0, 0};
      return getppid() != parent || poll(&output, 1, 0) > 0;
    };
    while (!Await(&Agent::InputEnded) && !host_is_gone()) {
    }
    if (host_.ok()) {
      const absl::MutexLock lock(&mu_);
      ++working_;
      std::thread([this] {
        AbandonAll(**host_);
        const absl::MutexLock done(&mu_);
        --working_;
      }).detach();
    }
    while (!Await(&Agent::AllDone) && !host_is_gone()) {
    }
    const absl::MutexLock lock(&mu_);
    return ending_.value_or(absl::OkStatus());
  }

 private:
  bool InputEnded() const ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return ending_.has_value();
  }
  bool AllDone() const ABSL_SHARED_LOCKS_REQUIRED(mu_) { return working_ == 0; }
  bool Await(bool (Agent::*holds)() const) {
    const absl::MutexLock lock(&mu_);
    return mu_.AwaitWithTimeout(absl::Condition(this, holds), kPulse);
  }

  bool Arm(int how) const {
    epoll_event event = {EPOLLIN | EPOLLONESHOT, {}};
    return epoll_ctl(epoll_.get(), how, STDIN_FILENO, &event) == 0;
  }

  void AddThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    ++threads_;
    std::thread([this] {
      while (TakeOne()) {
      }
    }).detach();
  }

  bool TakeOne() {
    epoll_event event;
    if (epoll_wait(epoll_.get(), &event, 1, -1) != 1) return true;
    const absl::StatusOr<std::optional<Frame>> frame = ReadFrame(STDIN_FILENO);
    if (!frame.ok()) Send(ErrorFrame(nullptr, frame.status()));
    bool admitted = false;
    {
      const absl::MutexLock lock(&mu_);
      if (!frame.ok() || !*frame) {
        ending_ = frame.status();
        return false;
      }
      admitted = ++working_ <= kMostRequests;
      if (admitted && working_ >= threads_) AddThread();
    }
    Arm(EPOLL_CTL_MOD);
    Send(Answer(**frame, admitted));
    const absl::MutexLock lock(&mu_);
    --working_;
    return true;
  }

  Frame Answer(const Frame& frame, bool admitted) {
    Json header;
    try {
      header = Json::parse(frame.header);
    } catch (const Json::exception& error) {
      return ErrorFrame(
          nullptr, InvalidArgument("the header isn't JSON: ", error.what()));
    }
    const auto id = header.find("id");
    if (id == header.end() || !id->is_number_integer()) {
      return ErrorFrame(nullptr, InvalidArgument("the header must be an object "
                                                 "with a whole number as id"));
    }
    Reply reply;
    absl::Status status;
    if (admitted) {
      status.Update(Perform(Fields(header, frame.data, status), reply));
    } else {
      status = absl::ResourceExhaustedError(absl::StrCat(
          "more than ", kMostRequests, " requests are waiting for replies"));
    }
    if (!status.ok()) return ErrorFrame(*id, status);
    reply.header["id"] = *id;
    Frame answer{reply.header.dump(), std::move(reply.data)};
    if (answer.header.size() <= kHeaderBytes &&
        answer.data.size() <= kDataBytes)
      return answer;
    return ErrorFrame(*id, InvalidArgument("the reply is past the limit of a "
                                           "frame; ask for less at a time"));
  }

  absl::Status Perform(const Fields& request, Reply& reply) {
    const std::string name = request.Bytes("op");
    if (name == "hello") return Greet(reply);
    for (const auto& [known, operation] : kOperations) {
      if (name != known) continue;
      return host_.ok() ? operation(**host_, request, reply) : host_.status();
    }
    return InvalidArgument("there is no op ", Quote(name));
  }

  absl::Status Greet(Reply& reply) {
    reply.header = {{"protocol", kProtocol},
                    {"version", Version()},
                    {"inside_step", IsUnderFilter()}};
    if (reply.header["inside_step"]) return absl::OkStatus();
    RETURN_IF_ERROR(host_.status());
    reply.header["workspace"] =
        reply.Texts((*host_)->session.workspace.Spellings());
    Json& credentials = reply.header["credentials"] = Json::array();
    for (const auto& [name, value] : (*host_)->variables) {
      // The check leaves out values so short that they turn up by chance.
      if (!Secrets(Variables{{name, value}}).CheckText(value, "").ok())
        credentials.push_back(reply.Text(name));
    }
    return absl::OkStatus();
  }

  // Run notices a reader that has gone.
  void Send(const Frame& frame) {
    const absl::MutexLock lock(&output_mu_);
    WriteFrame(STDOUT_FILENO, frame).IgnoreError();
  }

  const absl::StatusOr<Host*> host_ = OpenHost();
  const Descriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  absl::Mutex output_mu_;
  absl::Mutex mu_;
  int threads_ ABSL_GUARDED_BY(mu_) = 0;
  int working_ ABSL_GUARDED_BY(mu_) = 0;
  std::optional<absl::Status> ending_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

absl::Status Serve() {
  // Ctrl-C reaches the host too, which may well go on afterwards.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // Its threads use it until the process ends.
  static auto* const kAgent = new Agent;
  return kAgent->Run();
}

}  // namespace hasrun::agent
