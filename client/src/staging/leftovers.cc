#include "client/src/staging/leftovers.h"

#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "client/src/base/paths.h"
#include "client/src/local/pointer.h"

namespace hasrun {
namespace {

// Steps protect their results with chmod, which would keep them here for ever.
void AllowDeletion(const Snapshot& snapshot) {
  for (const TreeNode& node : snapshot.nodes) {
    if (node.kind != TreeNode::Kind::kDirectory) continue;
    const std::string path = JoinPath(snapshot.root, node.path);
    const Stamp stamp = StampOf(path, Links::kKeep).value_or(Stamp());
    if (stamp.is_directory() && (stamp.mode & S_IWUSR) == 0) {
      chmod(path.c_str(), stamp.mode | S_IWUSR);
    }
  }
}

void DeleteThoseBackInPlace(Session& session, const Leftover& leftover,
                            std::vector<const LocalFile*>& files) {
  std::vector<const LocalFile*> same_size;
  std::vector<LocalFile> successors;
  for (const LocalFile* file : std::exchange(files, {})) {
    std::string path =
        JoinPath(leftover.usual_path, PathBelow(file->path, leftover.place));
    const Stamp stamp = StampOf(path, Links::kKeep).value_or(Stamp());
    if ((stamp.mode & S_IFMT) == (file->stamp.mode & S_IFMT) &&
        stamp.size_bytes == file->stamp.size_bytes) {
      same_size.push_back(file);
      successors.push_back({std::move(path), stamp});
    } else {
      files.push_back(file);
    }
  }
  session.digests.Identify(absl::MakeSpan(successors));
  for (size_t i = 0; i < successors.size(); ++i) {
    if (successors[i].status.ok() &&
        successors[i].digest == same_size[i]->digest) {
      unlink(same_size[i]->path.c_str());
    } else {
      files.push_back(same_size[i]);
    }
  }
}

}  // namespace

bool IsStoredResult(Session& session, const Snapshot& snapshot,
                    const std::string& path) {
  std::string blob;
  const absl::StatusOr<Output> found = snapshot.ToOutput(blob);
  if (!found.ok() || found->digest.empty()) return false;
  const absl::StatusOr<std::vector<Entry>> entries = ListEntries(
      session.connection(),
      {.key = EntryKey{EntryKey::Role::kMade, found->digest.hash()}}, 10);
  const std::string name = session.workspace.NameFor(path);
  for (const Entry& entry : entries.value_or(std::vector<Entry>())) {
    // One that took no time was put there by a person, and can't be made again.
    if (entry.provenance.duration == absl::ZeroDuration()) continue;
    for (const Output& output : entry.outputs) {
      if (output.name == name && output.digest == found->digest) return true;
    }
  }
  return false;
}

void DeleteReproducible(Session& session,
                        absl::Span<const Leftover> leftovers) {
  // Each question is a round trip, and after a few the answer is plain.
  int questions_left = 8;
  for (const Leftover& leftover : leftovers) {
    absl::StatusOr<Snapshot> snapshot = Snapshot::Take(leftover.place, {});
    if (!snapshot.ok()) continue;
    AllowDeletion(*snapshot);
    session.digests.Identify(absl::MakeSpan(snapshot->files));
    std::vector<const LocalFile*> others;
    for (const LocalFile& file : snapshot->files) {
      if (!file.status.ok() || file.open_for_writing) continue;
      const bool is_pointer =
          PointedName(NameOf(file.path)) && ReadPointer(file.path);
      if (is_pointer || (file.owner != 0 && file.owner == leftover.owner)) {
        unlink(file.path.c_str());
      } else {
        others.push_back(&file);
      }
    }
    DeleteThoseBackInPlace(session, leftover, others);
    if (others.empty() || leftover.owner == 0 || questions_left <= 0) continue;
    if (!IsStoredResult(session, *snapshot, leftover.usual_path)) {
      --questions_left;
      continue;
    }
    for (const LocalFile* file : others) unlink(file->path.c_str());
  }
}

}  // namespace hasrun
