// The commands that work on files with no step around them: hash, put and get.
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/find_entry.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "client/cli/progress.h"
#include "client/src/staging/displacer.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/step/restore_entry.h"
#include "client/src/step/transfer.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {
namespace {

// As sha256sum prints it, so that `sha256sum -c` can check it.
std::string ChecksumLine(const Digest& digest, const std::string& path) {
  const std::string escaped =
      absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}});
  return absl::StrCat(
      escaped == path ? "" : "\\", digest.hash().ToString(), "  ",
      isatty(STDOUT_FILENO) != 0 ? Printable(escaped) : escaped);
}

// A pointer's own name may be given for the path that it stands for.
std::string PathToFetch(const Session& session, const std::string& typed) {
  const std::string path =
      session.workspace.PathOf(session.workspace.NameFor(typed));
  return ReadPointer(path) ? std::string(PointedName(path).value_or(path))
                           : path;
}

bool NamesAPath(Session& session, const std::string& operand) {
  const std::string path = PathToFetch(session, operand);
  const bool could_name_an_entry =
      absl::StrContains(operand, '@') ||
      (operand.size() >= 8 &&
       std::all_of(operand.begin(), operand.end(), absl::ascii_isxdigit));
  return (!could_name_an_entry && !operand.empty()) ||
         ReadPointer(PointerPathFor(TopmostMissing(path)));
}

absl::Status FetchPaths(Session& session,
                        absl::Span<const std::string> operands) {
  const Progress progress(session.activity);
  LazyFiles lazy(session);
  for (const std::string& operand : operands) {
    const std::string path = PathToFetch(session, operand);
    RETURN_IF_ERROR(lazy.Fetch(path));
    ASSIGN_OR_RETURN(const Stamp stamp, StampOf(path, Links::kFollow));
    if (!stamp.exists()) {
      return InvalidArgument(
          Quote(operand),
          " is neither a file, a lazy output nor a fingerprint");
    }
    if (stamp.is_directory()) RETURN_IF_ERROR(lazy.FetchInside(path, true));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> HashPaths(Arguments arguments) {
  Flags flags("hasrun hash", "PATH...",
              "Prints the SHA-256 of files, and of directories as trees. An "
              "unchanged file is read only once.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   flags.Parse(arguments));
  if (paths.empty()) return InvalidArgument("hash needs a path");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  std::vector<Output> outputs;
  {
    const Progress progress(invocation->session->activity);
    ASSIGN_OR_RETURN(outputs, DescribePaths(*invocation->session, paths));
  }
  Json list = Json::array();
  for (size_t i = 0; i < paths.size(); ++i) {
    outputs[i].name = paths[i];
    json ? list.push_back(ToJson(outputs[i]))
         : PrintLine(ChecksumLine(outputs[i].digest, paths[i]));
  }
  if (json) PrintJson(list);
  return 0;
}

absl::StatusOr<int> Put(Arguments arguments) {
  Flags flags("hasrun put", "PATH...",
              "Stores files and directories as one result, and prints its "
              "fingerprint.");
  std::string label;
  bool json = false;
  flags.Text("--label", "TEXT", label, "A name for listings");
  flags.Switch("--json", json, "Print the entry as JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   flags.Parse(arguments));
  if (paths.empty()) return InvalidArgument("put needs a path");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  Session& session = *invocation->session;
  Entry entry;
  {
    const Progress progress(session.activity);
    ASSIGN_OR_RETURN(Published published,
                     StorePaths(session, std::nullopt, paths, label));
    entry = std::move(published.entry);
  }
  json ? PrintJson(ToJson(entry)) : PrintLine(entry.fingerprint().ToString());
  return 0;
}

absl::StatusOr<int> Get(Arguments arguments) {
  Flags flags("hasrun get", "PATH... | FINGERPRINT [NAME]...",
              "Fetches the lazy outputs at or below each PATH. Or restores a "
              "stored result's outputs, or only those named.");
  std::string directory;
  flags.Text("--to", "DIRECTORY", directory,
             "Where to put them; by default the workspace");
  ASSIGN_OR_RETURN(const std::vector<std::string> operands,
                   flags.Parse(arguments));
  if (operands.empty())
    return InvalidArgument("get needs a path or a fingerprint");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  Session& session = *invocation->session;
  if (directory.empty() && NamesAPath(session, operands.front())) {
    RETURN_IF_ERROR(FetchPaths(session, operands));
    return 0;
  }
  ASSIGN_OR_RETURN(const Entry entry, RequireEntry(session, operands.front()));
  std::vector<std::string> displaced;
  {
    const Progress progress(session.activity);
    ASSIGN_OR_RETURN(
        displaced,
        RestoreEntry(session, entry, absl::MakeConstSpan(operands).subspan(1),
                     directory));
  }
  if (!displaced.empty()) Tell(DescribeDisplaced(session.workspace, displaced));
  return 0;
}

}  // namespace hasrun::cli
