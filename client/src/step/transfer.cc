#include "client/src/step/transfer.h"

#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/src/base/paths.h"
#include "client/src/local/path_lock.h"
#include "client/src/staging/restore.h"
#include "client/src/step/capture.h"
#include "client/src/step/declared_inputs.h"
#include "client/src/step/declared_outputs.h"
#include "client/src/step/nearest.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

absl::StatusOr<NamedSnapshot> SnapshotOf(Session& session,
                                         const std::string& typed) {
  const Workspace& workspace = session.workspace;
  LazyFiles lazy(session);
  if (typed.empty()) return InvalidArgument("a path is empty");
  std::string name = workspace.NameFor(typed);
  const std::string path = workspace.PathOf(name);
  ASSIGN_OR_RETURN(Snapshot snapshot,
                   Snapshot::Take(RealPath(path).value_or(path),
                                  {.see_lazy = lazy.AsSeer()}));
  return NamedSnapshot{std::move(name), std::move(snapshot)};
}

}  // namespace

absl::StatusOr<std::vector<Output>> DescribePaths(
    Session& session, absl::Span<const std::string> paths) {
  std::vector<NamedSnapshot> named(paths.size());
  std::vector<Snapshot*> snapshots;
  for (size_t i = 0; i < paths.size(); ++i) {
    ASSIGN_OR_RETURN(named[i], SnapshotOf(session, paths[i]));
    snapshots.push_back(&named[i].snapshot);
  }
  IdentifyTogether(snapshots, [&](absl::Span<LocalFile> files) {
    session.digests.Identify(files);
  });
  std::vector<Output> outputs;
  for (const auto& [name, snapshot] : named) {
    std::string tree;
    ASSIGN_OR_RETURN(outputs.emplace_back(), snapshot.ToOutput(tree));
    outputs.back().name = name;
  }
  return outputs;
}

absl::StatusOr<Published> StorePaths(Session& session,
                                     std::optional<Recipe> recipe,
                                     absl::Span<const std::string> paths,
                                     const std::string& label) {
  std::vector<NamedSnapshot> outputs;
  std::set<std::string> names;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(NamedSnapshot named, SnapshotOf(session, path));
    if (named.name == "." || IsProtectedPath(named.name)) {
      return InvalidArgument(Quote(path),
                             " could never be restored, since it is "
                             "the workspace, Git's or hasrun's own");
    }
    if (names.insert(named.name).second) outputs.push_back(std::move(named));
  }
  Capture capture(session);
  RETURN_IF_ERROR(capture.AddExisting(std::move(outputs)));
  if (!recipe) {
    recipe.emplace();
    for (const Output& output : capture.outputs()) {
      recipe->Add("put", output.name,
                  DescribeContent(output.kind, output.digest));
    }
  }
  AddSimilarKeys(*recipe, *recipe, capture);
  ASSIGN_OR_RETURN(
      const Draft draft,
      std::move(capture).Finish(
          *recipe,
          {.label = label, .summary = "put " + absl::StrJoin(names, " ")}));
  return UploadAndPublish(session.connection(), draft);
}

absl::StatusOr<std::vector<std::string>> RestoreOutput(
    Session& session, const Output& output, const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<DeclaredOutput> resolved,
                   ResolveOutputs(session, {path}, {}));
  const std::string& target = resolved.front().path;
  ASSIGN_OR_RETURN(const Placement placement,
                   Place(session, output, {}, target, Placement::Mode::kWhole));
  RETURN_IF_ERROR(MakeDirectories(std::string(ParentOf(target))));
  const absl::StatusOr<Descriptor> lock =
      LockPaths(session.local_directory, {target}, [] {});
  return RestorePlacements(session, {&placement, 1}, {}, target);
}

}  // namespace hasrun
