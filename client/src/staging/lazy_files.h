#ifndef HASRUN_CLIENT_SRC_STAGING_LAZY_FILES_H_
#define HASRUN_CLIENT_SRC_STAGING_LAZY_FILES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "client/src/local/pointer.h"
#include "client/src/local/snapshot.h"
#include "client/src/staging/restore_plan.h"

namespace hasrun {

// Waits until nobody else on this host is fetching into the directory of
// `path`.
struct FetchLock {
  FetchLock(const Session& session, absl::string_view path);

  const std::string name;
  const absl::StatusOr<Descriptor> held;
};

// Sees through pointers, and fetches what they stand for. It remembers what it
// has read, so use one for a moment, on one thread. FailedPrecondition: the
// cache no longer has the bytes; the message names the step to run again.
class LazyFiles {
 public:
  explicit LazyFiles(Session& session) : session_(session) {}

  // For an absolute path that leads nowhere on the disk: what it stands for, as
  // the nodes of that and all below it. Empty if it stands for nothing.
  absl::StatusOr<std::vector<TreeNode>> See(const std::string& path);
  // For Snapshot::Options.
  Snapshot::Seer AsSeer() {
    return [this](const std::string& path) { return See(path); };
  }

  // The output that `path` is or lies in, if a pointer has it in a bucket.
  std::optional<Output> OutsideAt(const std::string& path);

  // Makes `path` real, if a pointer stands for it or for a directory above it.
  absl::Status Fetch(const std::string& path);
  // The same for each pointer in a directory, and with `recursively`, below it.
  absl::Status FetchInside(const std::string& directory, bool recursively);

 private:
  struct Found {
    // What the pointer stands for, and the path that was asked about.
    std::string path;
    std::string asked;
    Pointer pointer;
  };
  struct Directory {
    int misses = 0;
    // Once it has been listed: its names, and those that pointers may stand
    // for.
    std::optional<absl::flat_hash_set<std::string>> names;
  };

  std::optional<Found> Find(std::string path);
  bool MayLeadOn(const std::string& path);
  absl::StatusOr<const Placement*> PlacementFor(const Found& found);
  absl::Status Restore(absl::Span<const Found> found);
  absl::Status Explain(const absl::Status& status, const Found& found);

  Session& session_;
  absl::flat_hash_map<std::string, Directory> directories_;
  std::map<std::string, Placement> placements_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_LAZY_FILES_H_
