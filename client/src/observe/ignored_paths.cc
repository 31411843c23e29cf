#include "client/src/observe/ignored_paths.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"

namespace hasrun {
namespace {

// In these tables, a name covers what is below it, and one that ends in '*' is
// a prefix.
constexpr absl::string_view kInSystem[] = {
    "/proc",
    "/sys",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty*",
    "/dev/console",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/fd",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/log",
    "/dev/char",
    "/dev/nvidia*",
    "/dev/dri",
    "/dev/kfd",
    "/dev/accel*",
    "/dev/vfio",
    "/dev/infiniband",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/etc/hosts",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/machine-id",
    "/etc/resolv.conf",
    "/etc/gai.conf",
    "/etc/ld.so.cache",
    "/etc/mtab",
    "/run/nscd",
    "/run/systemd/userdb",
    "/run/systemd/resolve",
    "/run/systemd/journal",
    "/run/systemd/system",
    "/run/utmp",
    "/var/lib/sss",
    "/var/cache/fontconfig",
};

constexpr absl::string_view kInHome[] = {
    ".cache/hasrun",    ".cache/fontconfig", ".cache/matplotlib",
    ".cache/ccache",    ".ccache",           ".cache/numba",
    ".nv/ComputeCache", ".triton/cache",     ".fontconfig",
    ".ipython",         ".jupyter",          ".local/share/jupyter/runtime",
    ".python_history",  ".bash_history",     ".lesshst",
};

constexpr absl::string_view kAnywhere[] = {"__pycache__", ".pytest_cache",
                                           ".mypy_cache", ".ruff_cache",
                                           ".ipynb_checkpoints"};

constexpr absl::string_view kHarmlessSockets[] = {
    "/run/nscd",           "/var/run/nscd",        "/var/lib/sss/pipes",
    "/run/systemd/userdb", "/run/systemd/journal", "/dev/log"};

}  // namespace

bool IsAlwaysIgnored(absl::string_view path, const Roots& roots) {
  if (MatchesAny(path, kInSystem)) return true;
  for (const absl::string_view name : kAnywhere) {
    if (HasComponent(path, name)) return true;
  }
  // Java's record of its running processes.
  if (absl::StartsWith(path, "/tmp/hsperfdata_")) return true;
  for (const Roots::Root& root : roots.all()) {
    if (root.token == "~" && IsWithin(path, root.spellings.front())) {
      const absl::string_view below = PathBelow(path, root.spellings.front());
      // These are made on first use. What users put in them still counts.
      return MatchesAny(below, kInHome) || below == ".cache" ||
             below == ".config" || below == ".config/matplotlib" ||
             below == ".nv";
    }
  }
  return false;
}

bool IsHarmlessAddress(absl::string_view address) {
  return absl::ConsumePrefix(&address, "unix:") &&
         MatchesAny(address, kHarmlessSockets);
}

}  // namespace hasrun
