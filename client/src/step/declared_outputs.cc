#include "client/src/step/declared_outputs.h"

#include <algorithm>
#include <map>
#include <optional>

#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "client/src/base/subtrees.h"
#include "client/src/local/snapshot.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/staging/leftovers.h"
#include "common/status.h"
#include "common/text.h"
#include "common/tree.h"

namespace hasrun {
namespace {

// A directory that the user linked in is a part of the workspace, so the output
// is that directory. A link that a step made is an output like any other.
std::optional<std::string> LinkedDirectory(Session& session,
                                           const std::string& path) {
  if (!StampOf(path, Links::kKeep).value_or(Stamp()).is_symlink() ||
      !StampOf(path, Links::kFollow).value_or(Stamp()).is_directory()) {
    return std::nullopt;
  }
  std::optional<std::string> real = RealPath(path);
  absl::StatusOr<Snapshot> link = Snapshot::Take(path, {});
  if (!real || IsWithin(*real, session.workspace.root()) || !link.ok()) {
    return std::nullopt;
  }
  session.digests.Identify(absl::MakeSpan(link->files));
  if (link->files.front().owner != 0 || IsStoredResult(session, *link, path)) {
    return std::nullopt;
  }
  return real;
}

absl::StatusOr<DeclaredOutput> Resolve(Session& session,
                                       const std::string& typed) {
  if (typed.empty()) return InvalidArgument("an output's path is empty");
  DeclaredOutput output{session.workspace.NameFor(typed)};
  const std::string named = session.workspace.PathOf(output.name);
  // Making the parent would hide all else that a lazy directory holds.
  RETURN_IF_ERROR(LazyFiles(session).Fetch(std::string(ParentOf(named))));
  output.path = ResolveParent(named);
  output.created = typed.ends_with('/');
  if (IsProtectedPath(output.name)) {
    return InvalidArgument("the output ", Quote(typed),
                           " is Git's or hasrun's own; write somewhere else");
  }
  if (std::optional<std::string> linked =
          LinkedDirectory(session, output.path)) {
    output.path = *std::move(linked);
    output.created = output.linked = true;
  }
  ASSIGN_OR_RETURN(const Stamp stamp, StampOf(output.path, Links::kKeep));
  if ((stamp.exists() && !stamp.is_file() && !stamp.is_directory() &&
       !stamp.is_symlink()) ||
      ParentOf(output.path) == "/dev") {
    return InvalidArgument("the output ", Quote(typed),
                           " is not a file or directory; leave it undeclared");
  }
  return output;
}

absl::Status CheckNoneHolds(absl::Span<const DeclaredOutput> outputs,
                            absl::Span<const KeptPath> kept) {
  const Subtrees replaced(PathsOf(outputs));
  for (const KeptPath& other : kept) {
    const std::string* holder = replaced.HolderOf(other.path);
    if (holder == nullptr) continue;
    return InvalidArgument(
        "the output ",
        Quote(std::ranges::find(outputs, *holder, &DeclaredOutput::path)->name),
        " would replace ", other.description,
        "; give the step an output of its own");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<DeclaredOutput>> ResolveOutputs(
    Session& session, absl::Span<const std::string> paths,
    absl::Span<const KeptPath> kept) {
  if (paths.empty()) return std::vector<DeclaredOutput>();
  const std::string& directory = session.workspace.directory();
  const std::vector<KeptPath> always_kept = {
      {RealPath(directory).value_or(directory), "the current directory"},
      {ResolveParent(directory), "the current directory"},
      {RealPath(HomeDirectory()).value_or(""), "the home directory"}};
  std::map<std::string, DeclaredOutput> by_name;
  for (const std::string& typed : paths) {
    ASSIGN_OR_RETURN(const DeclaredOutput output, Resolve(session, typed));
    by_name.try_emplace(output.name, output).first->second.created |=
        output.created;
  }
  std::vector<DeclaredOutput> outputs;
  outputs.reserve(by_name.size());
  for (auto& [name, output] : by_name) outputs.push_back(std::move(output));

  RETURN_IF_ERROR(CheckNoneHolds(outputs, always_kept));
  RETURN_IF_ERROR(CheckNoneHolds(outputs, kept));
  std::vector<std::string> sorted = PathsOf(outputs);
  std::sort(sorted.begin(), sorted.end(), TreeOrder);
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (IsWithin(sorted[i], sorted[i - 1])) {
      return InvalidArgument("the output ", Quote(sorted[i]),
                             " is inside the output ", Quote(sorted[i - 1]),
                             "; declare only the outer one");
    }
  }
  return outputs;
}

std::vector<std::string> PathsOf(absl::Span<const DeclaredOutput> outputs) {
  std::vector<std::string> paths;
  paths.reserve(outputs.size());
  for (const DeclaredOutput& output : outputs) paths.push_back(output.path);
  return paths;
}

}  // namespace hasrun
