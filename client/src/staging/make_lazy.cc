#include "client/src/staging/make_lazy.h"

#include <algorithm>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/transport/remote_blobs.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

class PointerMaker {
 public:
  PointerMaker(Session& session, Pointer origin, BlobMap& at_hand)
      : session_(session), pointer_(std::move(origin)), at_hand_(at_hand) {}

  absl::Status Convert(Placement& placement) {
    ASSIGN_OR_RETURN(const RestorePlan plan, PlanRestore(session_, placement));
    pointer_.uri = placement.output.outside.value_or(Output::Outside()).uri;
    const size_t held = pointed_.size();
    if (placement.mode == Placement::Mode::kOverlay) {
      ConvertFiles(plan, placement);
    } else if (!plan.pieces.empty() || !plan.extras.empty()) {
      ConvertWhole(placement);
    }
    // The cache has none of that to keep.
    if (placement.output.outside) pointed_.resize(held);
    return absl::OkStatus();
  }

  const std::vector<Digest>& pointed() const { return pointed_; }

 private:
  static bool HasRoomForSuffix(absl::string_view path) {
    return NameOf(path).size() + kPointerSuffix.size() <=
           limits::kFileNameBytes;
  }

  // Returns the pointer's own digest.
  Digest AddPointer(Output::Kind kind, const Digest& digest) {
    pointed_.push_back(digest);
    pointer_.kind = kind;
    pointer_.digest = digest;
    std::string bytes = pointer_.Encode();
    return at_hand_.emplace(Digest::Of(bytes), std::move(bytes)).first->first;
  }

  // What links lead to counts for a reader, and only the disk can tell that.
  void ConvertWhole(Placement& placement) {
    if (placement.HasSymlink() || !HasRoomForSuffix(placement.path) ||
        placement.output.digest.empty() || placement.linked) {
      return;
    }
    const Digest digest =
        AddPointer(placement.output.kind, placement.output.digest);
    for (const TreeNode& node : placement.nodes) {
      if (node.is_file() && !node.path.empty() && !node.digest.empty())
        pointed_.push_back(node.digest);
    }
    placement.outside.clear();
    placement.cleared = {placement.path};
    placement.path = PointerPathFor(placement.path);
    placement.nodes = {{"", TreeNode::Kind::kFile, digest}};
  }

  void ConvertFiles(const RestorePlan& plan, Placement& placement) {
    for (const RestorePlan::Piece& piece : plan.pieces) {
      for (size_t i = piece.first_node; i < piece.end_node; ++i) {
        TreeNode& node = placement.nodes[i];
        if (!node.is_file() || node.digest.empty() ||
            !HasRoomForSuffix(node.path))
          continue;
        if (i == piece.first_node && piece.obstacle.exists()) {
          placement.cleared.push_back(placement.PathOf(node));
        }
        const bool executable = node.kind == TreeNode::Kind::kExecutable;
        node = {PointerPathFor(node.path), TreeNode::Kind::kFile,
                AddPointer(executable ? Output::Kind::kExecutable
                                      : Output::Kind::kFile,
                           node.digest)};
      }
    }
    std::sort(placement.nodes.begin(), placement.nodes.end(),
              [](const TreeNode& a, const TreeNode& b) {
                return TreeOrder(a.path, b.path);
              });
  }

  Session& session_;
  Pointer pointer_;
  BlobMap& at_hand_;
  std::vector<Digest> pointed_;
};

}  // namespace

absl::Status MakeLazy(Session& session, const Pointer& origin,
                      absl::Span<Placement> placements, BlobMap& at_hand) {
  PointerMaker maker(session, origin, at_hand);
  std::vector<Placement> lazy(placements.begin(), placements.end());
  for (Placement& placement : lazy) RETURN_IF_ERROR(maker.Convert(placement));
  const absl::StatusOr<bool> kept =
      HoldBlobs(session.connection(), maker.pointed());
  const bool refused = absl::IsResourceExhausted(kept.status());
  for (size_t i = 0; i < lazy.size(); ++i) {
    if (!refused || placements[i].output.outside) {
      placements[i] = std::move(lazy[i]);
    }
  }
  if (refused) return absl::OkStatus();
  RETURN_IF_ERROR(kept.status());
  return *kept ? absl::OkStatus()
               : absl::DataLossError("the cache has just lost it");
}

}  // namespace hasrun
