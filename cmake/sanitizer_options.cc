// Compiled in, since tests start most programs with an environment of their
// own, and nobody reads what a detached daemon prints.

#include <fstream>
#include <string>

// NOLINTBEGIN: the sanitizers chose these names.
extern "C" {

const char* __asan_default_options() {
  return "log_path=" REPORTS "/asan:log_exe_name=1:handle_abort=1";
}

const char* __ubsan_default_options() {
  return "log_path=" REPORTS "/ubsan:log_exe_name=1:print_stacktrace=1";
}

// The leak check stops its own process with ptrace, so it can't work in one
// that is being observed.
int __lsan_is_turned_off() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line == "TracerPid:\t0") return 0;
  }
  return 1;
}
}
// NOLINTEND
