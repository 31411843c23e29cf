// For LD_PRELOAD: brings a fault on one call of a program to the disk.
//
// HASRUN_FAULT is "ACTION NUMBER ROOT LOG". The calls below the directory ROOT
// are counted, and the one with that number is written to the file LOG.
//
//   kill  The program gets SIGKILL first. Reads don't count.
//   eio   That call fails.
//   full  That write and all later ones fail. Only writes count.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tests/faults/disk_calls.h"

namespace hasrun {
namespace {

struct Fault {
  std::string action;
  int number = 0;
  std::string root;
  std::string log;
  pid_t program = getpid();
  // Shared with the processes that it forks.
  std::atomic<int>* count =
      new (mmap(nullptr, sizeof *count, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<int>(0);
};

// The programs that this one starts are spared.
const Fault* const kFault = []() -> const Fault* {
  const char* text = std::getenv("HASRUN_FAULT");
  if (text == nullptr) return nullptr;
  auto* fault = new Fault;
  std::istringstream(text) >> fault->action >> fault->number >> fault->root >>
      fault->log;
  unsetenv("HASRUN_FAULT");
  unsetenv("LD_PRELOAD");
  return fault;
}();

}  // namespace

int BeforeDiskCall(const DiskCall& call) {
  if (kFault == nullptr) return 0;
  const bool kills = kFault->action == "kill";
  const bool fills = kFault->action == "full";
  if ((kills && call.kind == DiskCall::Kind::kRead) ||
      (fills && call.kind != DiskCall::Kind::kWrite)) {
    return 0;
  }
  const std::string path = call.Path();
  if (!path.starts_with(kFault->root)) return 0;
  const int number = (*kFault->count)++;
  if (number == kFault->number) {
    std::ofstream(kFault->log) << call.function << ' ' << path;
    if (kills) kill(kFault->program, SIGKILL);
    return fills ? ENOSPC : EIO;
  }
  return fills && number > kFault->number ? ENOSPC : 0;
}

uint64_t ReportedFreeBytes(const char* /*path*/, uint64_t free_bytes) {
  return free_bytes;
}

}  // namespace hasrun
