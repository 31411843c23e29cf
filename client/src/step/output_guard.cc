#include "client/src/step/output_guard.h"

#include <unistd.h>

#include <utility>

#include "client/src/base/paths.h"
#include "client/src/local/pointer.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::Status OutputGuard::Clear(absl::Span<const std::string> undeclared) {
  undeclared_.assign(undeclared.begin(), undeclared.end());
  for (const std::string& path : undeclared)
    RETURN_IF_ERROR(earlier_.MoveAside(path, OwnerOf(path)));
  for (const DeclaredOutput& output : outputs_) {
    RETURN_IF_ERROR(
        Annotate(earlier_.MoveAside(output.path, OwnerOf(output.path)),
                 "the output ", Quote(output.name), " can't be replaced"));
    if (const std::string pointer = PointerPathFor(output.path);
        ReadPointer(pointer)) {
      RETURN_IF_ERROR(earlier_.MoveAside(pointer, OwnerOf(pointer)));
    }
  }
  for (const DeclaredOutput& output : outputs_) {
    if (output.created) RETURN_IF_ERROR(MakeDirectories(output.path));
  }
  return absl::OkStatus();
}

absl::Status OutputGuard::CheckAllWritten() const {
  for (const DeclaredOutput& output : outputs_) {
    ASSIGN_OR_RETURN(const Stamp stamp, StampOf(output.path, Links::kKeep));
    // If the output is a linked directory, the step may have replaced the link.
    const std::string named = session_.workspace.PathOf(output.name);
    if (!stamp.exists() ||
        (named != output.path && RealPath(named) != RealPath(output.path))) {
      return InvalidArgument("the step didn't write its output ",
                             Quote(output.name),
                             "; check the path, or don't declare it");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedSnapshot>> OutputGuard::TakeSnapshots() const {
  std::vector<NamedSnapshot> snapshots;
  for (const DeclaredOutput& output : outputs_) {
    ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Take(output.path, {}));
    const Owner owner = OwnerOf(output.path);
    for (LocalFile& file : snapshot.files) file.owner = owner;
    snapshots.push_back({output.name, std::move(snapshot)});
  }
  return snapshots;
}

absl::StatusOr<std::vector<std::string>> OutputGuard::PutBackEarlier() {
  // A failed run's files may be hours of checkpoints, so they are kept too.
  Displacer partial(session_);
  absl::Status status;
  for (const DeclaredOutput& output : outputs_) {
    if (!earlier_.Holds(output.path) &&
        !earlier_.Holds(PointerPathFor(output.path)))
      continue;
    const Stamp stamp = StampOf(output.path, Links::kKeep).value_or(Stamp());
    if (stamp.is_file() && stamp.size_bytes == 0) unlink(output.path.c_str());
    status.Update(partial.MoveAside(output.path, 0));
  }
  for (const std::string& path : undeclared_)
    status.Update(partial.MoveAside(path, 0));
  status.Update(earlier_.Undo());
  std::vector<std::string> places = partial.Commit();
  RETURN_IF_ERROR(status);
  return places;
}

}  // namespace hasrun
