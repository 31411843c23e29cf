// Works out the least that must change for a path to hold an output.
#ifndef HASRUN_CLIENT_SRC_STAGING_RESTORE_PLAN_H_
#define HASRUN_CLIENT_SRC_STAGING_RESTORE_PLAN_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/session.h"
#include "common/tree.h"

namespace hasrun {

struct RestorePlan;

// An output, and where it is to stand.
struct Placement {
  enum class Mode {
    // The path is the step's: anything else in it is moved aside.
    kWhole,
    // The path is the user's directory: the tree's files join what is there.
    kOverlay,
  };

  std::string path;
  Mode mode = Mode::kWhole;
  // In TreeOrder. The first is the output itself, with path "".
  std::vector<TreeNode> nodes;
  // What the nodes came from.
  Output output;
  // The user knows `path` by a link to it.
  bool linked = false;
  // Other paths to move aside in the same change.
  std::vector<std::string> cleared;
  // The outputs among the nodes whose bytes are in the user's bucket.
  std::vector<Output> outside;
  // If one has just been made for the above, which spares the restore its own.
  std::shared_ptr<const RestorePlan> plan;

  bool HasSymlink() const;
  std::string PathOf(const TreeNode& node) const;
  Owner OwnerFor(const std::string& node_path) const {
    return OwnerOf(mode == Mode::kWhole ? path : node_path);
  }
};

// Fetches the output's tree, if it has one. FailedPrecondition: it holds a
// protected name.
absl::StatusOr<Placement> Place(Session& session, const Output& output,
                                const BlobMap& at_hand, std::string path,
                                Placement::Mode mode);

// What Place would fetch for these outputs.
std::vector<Digest> BlobsToPlace(const Session& session,
                                 absl::Span<const Output> outputs);

struct RestorePlan {
  // A node and all below it, to be built elsewhere and renamed into place.
  struct Piece {
    size_t first_node = 0;
    size_t end_node = 0;
    // What stands there now.
    Stamp obstacle;
  };

  std::vector<Piece> pieces;
  // Paths that don't belong there.
  std::vector<std::string> extras;
  // Files that are right already.
  std::vector<LocalFile> kept;
};

// FailedPrecondition: an overlay would write outside its directory.
absl::StatusOr<RestorePlan> PlanRestore(Session& session,
                                        const Placement& placement);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_RESTORE_PLAN_H_
