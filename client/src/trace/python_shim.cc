#include "client/src/trace/python_shim.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "common/files.h"
#include "common/limits.h"
#include "hasrun/digest.h"

namespace hasrun {
namespace {

constexpr char kShim[] = R"python(
def _probe_for_imports():
    import os, sys

    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    sys.path_importer_cache.pop(here, None)
    users = os.environ.pop("PYTHONPATH")[len(here) + 1 :]
    if users:
        os.environ["PYTHONPATH"] = users

    finder = getattr(sys.modules.get("_frozen_importlib_external"), "FileFinder", None)
    if hasattr(finder, "_fill_cache"):
        # Installed packages are listed as usual: they differ only if they differ.
        installed = tuple(top + "/lib" for top in (sys.prefix, sys.base_prefix))
        fill_cache = finder._fill_cache

        class Probing:
            def __init__(self, directory):
                self.directory = directory

            def __contains__(self, name):
                return os.access(self.directory + "/" + name, os.F_OK)

        def fill_or_probe(self):
            if self.path.startswith(installed):
                fill_cache(self)
            else:
                self._path_cache = Probing(self.path or ".")

        finder._fill_cache = fill_or_probe

    # The user's own, if any. Python expects the ImportError otherwise.
    ours = sys.modules.pop("sitecustomize")
    import sitecustomize


_probe_for_imports()
)python";

constexpr absl::string_view kAssignment = "PYTHONPATH=";

auto& StackPointerOf(user_regs_struct& registers) {
#if defined(__x86_64__)
  return registers.rsp;
#else
  return registers.sp;
#endif
}

bool IsPython(const Tracee& tracee) {
  const std::string program =
      ReadLink(absl::StrCat("/proc/", tracee.id(), "/exe")).value_or("");
  absl::string_view name = NameOf(program);
  return absl::ConsumePrefix(&name, "python") &&
         name.find_first_not_of("0123456789.dmt") == absl::string_view::npos;
}

// With -E, -I or -S, the shim wouldn't run to remove itself.
bool SkipsTheShim(Tracee& tracee, absl::Span<const uint64_t> arguments) {
  for (const uint64_t address : arguments) {
    const std::string argument =
        tracee.ReadString(address, limits::kMiB).value_or("");
    if (!argument.starts_with('-')) break;
    const size_t last = argument.find_first_of("cmWX");
    if (argument.find_first_of("EIS") < last) return true;
    if (last != std::string::npos && absl::StrContains("cm", argument[last]))
      break;
  }
  return false;
}

std::optional<std::string> WriteShim(const std::string& local_directory) {
  const std::string directory = JoinPath(
      local_directory, "python-" + Hash::Of(kShim).ToString().substr(0, 8));
  const std::string path = JoinPath(directory, "sitecustomize.py");
  if (ReadFile(path, sizeof kShim).value_or("") == kShim) return directory;
  const std::string partial = absl::StrCat(path, ".", getpid());
  MakeDirectories(directory).IgnoreError();
  const absl::StatusOr<Descriptor> file =
      Open(partial, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.ok() || !WriteAll(file->get(), kShim).ok() ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    return std::nullopt;
  }
  return directory;
}

// A new process's stack starts with the number of arguments, their addresses,
// 0, its variables' addresses, 0, and then pairs for the loader, up to (0, 0).
struct StartingStack {
  std::vector<uint64_t> arguments;
  std::vector<uint64_t> variables;
  std::vector<uint64_t> pairs;

  static std::optional<StartingStack> Read(Tracee& tracee, uint64_t address) {
    bool ok = true;
    const auto next = [&] {
      const std::optional<uint64_t> word =
          tracee.Read<uint64_t>(address += sizeof address);
      ok &= word.has_value();
      return word.value_or(0);
    };
    StartingStack stack;
    for (std::vector<uint64_t>* list : {&stack.arguments, &stack.variables}) {
      while (const uint64_t word = next()) list->push_back(word);
    }
    while (const uint64_t key = next())
      stack.pairs.insert(stack.pairs.end(), {key, next()});
    return ok && !stack.arguments.empty() ? std::optional(stack) : std::nullopt;
  }

  std::string Encode() const {
    std::vector<uint64_t> words = {arguments.size()};
    for (const std::vector<uint64_t>* list : {&arguments, &variables, &pairs}) {
      words.insert(words.end(), list->begin(), list->end());
      words.push_back(0);
    }
    words.push_back(0);
    return {reinterpret_cast<const char*>(words.data()),
            words.size() * sizeof words[0]};
  }
};

}  // namespace

void AddPythonShim(Tracee& tracee, const std::string& local_directory) {
  if (local_directory.empty() || absl::StrContains(local_directory, ':') ||
      !IsPython(tracee)) {
    return;
  }
  user_regs_struct registers;
  iovec buffer = {&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, tracee.id(), NT_PRSTATUS, &buffer) != 0 ||
      buffer.iov_len != sizeof registers) {
    return;
  }
  auto& top = StackPointerOf(registers);
  std::optional<StartingStack> stack = StartingStack::Read(tracee, top);
  if (!stack ||
      SkipsTheShim(tracee, absl::MakeSpan(stack->arguments).subspan(1)))
    return;
  const std::optional<std::string> shim = WriteShim(local_directory);
  if (!shim) return;

  std::string assignment = absl::StrCat(kAssignment, *shim);
  std::erase_if(stack->variables, [&](uint64_t address) {
    const std::string variable =
        tracee.ReadString(address, limits::kMiB).value_or("");
    if (!absl::StartsWith(variable, kAssignment)) return false;
    if (variable != kAssignment)
      absl::StrAppend(&assignment, ":", variable.substr(kAssignment.size()));
    return true;
  });
  assignment.push_back('\0');

  // The new start goes below the old one, whose strings stay where they are.
  constexpr uint64_t kAlignment = 16;
  const uint64_t assignment_at = top - assignment.size();
  stack->variables.push_back(assignment_at);
  const std::string start = stack->Encode();
  top = (assignment_at - start.size()) / kAlignment * kAlignment;
  if (tracee.Write(assignment_at, assignment) && tracee.Write(top, start)) {
    ptrace(PTRACE_SETREGSET, tracee.id(), NT_PRSTATUS, &buffer);
  }
}

}  // namespace hasrun
