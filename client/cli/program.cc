#include "client/cli/program.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/cli/admin/admin.h"
#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/printing.h"
#include "common/version.h"

namespace hasrun::cli {
namespace {

constexpr Subcommand kCommands[] = {
    {"run", "Run a command, or restore its result if anyone has run it", Run},
    {"explain", "Tell whether a command would hit, or why not", Explain},
    {"has", "Tell whether results are stored", Has},
    {"show", "Show a stored result and its recipe", Show},
    {"ls", "List stored results, the newest first", List},
    {"lineage", "Show the steps and inputs that made a file", ShowLineage},
    {"ref", "Name results as NAME@VERSION", ManageRefs},
    {"get", "Restore the outputs of a stored result", Get},
    {"put", "Store files and directories", Put},
    {"hash", "Print the SHA-256 of files and directories", HashPaths},
    {"stats", "Show what the cache holds, and what it has saved", Stats},
    {"login", "Join a team's cache", Login},
    {"logout", "Forget a login", Logout},
    {"whoami", "Show the server, token and namespace in use", WhoAmI},
    {"admin", "Manage tokens and quotas; evict, pin, check and back up", Admin},
    {"agent", "Serve the cache to a program in another language", Agent},
};

// Otherwise the next file that we open would take a standard stream's place.
void OpenClosedStandardDescriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

void RunProgram(int argc, char** argv) {
  OpenClosedStandardDescriptors();
  // Debian's Abseil would keep a graph of all locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Each of gRPC's idle threads would map a heap of its own, and each megabyte
  // of a transfer would be mapped and cleared anew.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TOP_PAD, 1 << 20);
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // A caller that ignores it would leave no exit status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments.front() == "--version") {
    PrintLine(std::string("hasrun ") + Version());
    Exit(0);
  }
  Exit(Dispatch("hasrun", kCommands, arguments));
}

}  // namespace hasrun::cli
