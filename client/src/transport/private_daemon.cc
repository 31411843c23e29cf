#include "client/src/transport/private_daemon.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "client/src/base/process.h"
#include "client/src/config/directories.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::Duration kStartTimeout = absl::Seconds(15);
constexpr absl::Duration kPollInterval = absl::Milliseconds(2);

// Returns a pipe that closes when the daemon exits.
absl::StatusOr<Descriptor> Spawn(const std::string& store,
                                 const std::string& log_path,
                                 uint64_t max_size_bytes) {
  ASSIGN_OR_RETURN(const std::string program, FindOwnProgram("hasrund"));
  RETURN_IF_ERROR(MakeDirectories(store, 0700));
  ASSIGN_OR_RETURN(const Descriptor null, Open("/dev/null", O_RDONLY));
  ASSIGN_OR_RETURN(
      const Descriptor log,
      Open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600));
  ASSIGN_OR_RETURN(Pipe alive, MakePipe());
  // Relative names keep the socket's address short, however deep the home is.
  std::vector<std::string> arguments = {
      program,    "--dir",       ".",
      "--listen", "unix:socket", "--idle-exit",
      "10m",      "--max-size",  absl::StrCat(max_size_bytes)};
  const std::vector<char*> argv = ToArgumentVector(arguments);
  // It outlives this caller, so it gets none of the caller's variables.
  std::array<char*, 1> no_variables = {nullptr};
  RETURN_IF_ERROR(RunDetached({null.get(), alive.write.get(), log.get()}, [&] {
    setsid();
    if (chdir(store.c_str()) == 0) {
      execve(argv[0], argv.data(), no_variables.data());
    }
  }));
  return std::move(alive.read);
}

bool HasExited(const Descriptor& alive) {
  pollfd event = {alive.get(), 0, 0};
  return poll(&event, 1, 0) > 0;
}

absl::Status StartFailure(const std::string& log_path) {
  const std::string log = ReadFile(log_path, limits::kMiB).value_or("");
  const absl::string_view lines = absl::StripTrailingAsciiWhitespace(log);
  return FailedPrecondition("it didn't start: ",
                            Printable(lines.substr(lines.rfind('\n') + 1)));
}

absl::StatusOr<Descriptor> StartAndConnect(const std::string& store,
                                           uint64_t max_size_bytes) {
  const std::string home(ParentOf(store));
  const std::string log_path = JoinPath(home, "daemon.log");
  RETURN_IF_ERROR(MakeDirectories(home, 0700));
  // One client starts the daemon, and the others wait for its socket.
  ASSIGN_OR_RETURN(const Descriptor turn,
                   Open(JoinPath(home, "start.lock"), O_RDWR | O_CREAT, 0600));
  Descriptor alive;
  // A daemon that is just leaving holds the directory a little longer.
  int starts_left = 6;
  absl::Duration pause = absl::Milliseconds(10);
  for (const absl::Time deadline = absl::Now() + kStartTimeout;
       absl::Now() < deadline; absl::SleepFor(kPollInterval)) {
    const bool my_turn = flock(turn.get(), LOCK_EX | LOCK_NB) == 0;
    absl::StatusOr<Descriptor> socket =
        ConnectUnixSocket(JoinPath(store, "socket"));
    if (socket.ok()) return socket;
    if (!my_turn || (alive.valid() && !HasExited(alive))) continue;
    if (starts_left-- == 0) return StartFailure(log_path);
    if (alive.valid()) absl::SleepFor(std::exchange(pause, 2 * pause));
    ASSIGN_OR_RETURN(alive, Spawn(store, log_path, max_size_bytes));
  }
  return absl::DeadlineExceededError(
      absl::StrCat("it didn't start in time; see ", Quote(log_path)));
}

}  // namespace

absl::StatusOr<Descriptor> ConnectUnixSocket(const std::string& path) {
  // An address holds 107 bytes, and a descriptor's name always fits.
  ASSIGN_OR_RETURN(const Descriptor file, Open(path, O_PATH));
  sockaddr_un address = {AF_UNIX, {}};
  absl::StrCat("/proc/self/fd/", file.get())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor connection(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
              sizeof address) != 0) {
    return ERRNO_ERROR("connecting");
  }
  return connection;
}

absl::StatusOr<Descriptor> ConnectPrivateDaemon(uint64_t max_size_bytes) {
  const std::string store = PrivateStoreDirectory();
  absl::StatusOr<Descriptor> socket =
      ConnectUnixSocket(JoinPath(store, "socket"));
  return socket.ok() ? std::move(socket)
                     : StartAndConnect(store, max_size_bytes);
}

}  // namespace hasrun
