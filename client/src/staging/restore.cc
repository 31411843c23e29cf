#include "client/src/staging/restore.h"

#include <sys/stat.h>
#include <unistd.h>

#include <deque>
#include <utility>

#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "client/src/local/outer_steps.h"
#include "client/src/local/pointer.h"
#include "client/src/staging/displacer.h"
#include "client/src/staging/download.h"
#include "client/src/staging/download_outside.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

enum class Attempt { kFirst, kLater };

// One attempt to restore: plan, build the pieces aside, then swap them in.
class Restorer {
 public:
  Restorer(Session& session, absl::string_view lock_name)
      : session_(session),
        holder_(absl::StrCat(HostName(), ":", geteuid(), ":", OuterSteps(), ":",
                             lock_name)) {}
  Restorer(const Restorer&) = delete;
  Restorer& operator=(const Restorer&) = delete;
  ~Restorer() {
    if (done_) return;
    for (const Job& job : jobs_) {
      for (const Staged& piece : job.staged) {
        RemoveRecursively(piece.path).IgnoreError();
      }
    }
  }

  absl::StatusOr<std::vector<std::string>> Restore(
      absl::Span<const Placement> placements, const BlobMap& at_hand,
      Attempt attempt) {
    for (const Placement& placement : placements) {
      std::shared_ptr<const RestorePlan> plan = placement.plan;
      if (!plan || attempt == Attempt::kLater) {
        ASSIGN_OR_RETURN(RestorePlan fresh, PlanRestore(session_, placement));
        plan = std::make_shared<RestorePlan>(std::move(fresh));
      }
      RETURN_IF_ERROR(
          Stage(jobs_.emplace_back(Job{placement, std::move(plan)})));
    }
    for (const Placement& placement : placements) {
      for (const Output& output : placement.outside) {
        RETURN_IF_ERROR(
            DownloadOutside(session_, output, absl::MakeSpan(downloads_)));
      }
    }
    RETURN_IF_ERROR(
        DownloadFiles(session_, absl::MakeSpan(downloads_), at_hand));
    RETURN_IF_ERROR(session_.activity.CheckCancelled());
    Displacer displacer(session_);
    for (const Job& job : jobs_) RETURN_IF_ERROR(SwapIn(job, displacer));
    done_ = true;
    Remember();
    for (const Job& job : jobs_) DropPointers(job);
    return displacer.Commit();
  }

 private:
  struct Staged {
    std::string path;
    // Its place in downloads_, if the piece is a single file.
    size_t download = SIZE_MAX;
  };
  struct Job {
    const Placement& placement;
    std::shared_ptr<const RestorePlan> plan;
    // One for each of the plan's pieces.
    std::vector<Staged> staged;
  };

  absl::Status Stage(Job& job) {
    const Placement& placement = job.placement;
    const bool whole = placement.mode == Placement::Mode::kWhole;
    for (const RestorePlan::Piece& piece : job.plan->pieces) {
      const TreeNode& top = placement.nodes[piece.first_node];
      const std::string target = placement.PathOf(top);
      // On the target's file system, and outside what may be moved.
      const std::string staged = JoinPath(
          ParentOf(whole ? placement.path : target),
          absl::StrCat(kPartialPrefix,
                       Hash::Of(holder_ + target).ToString().substr(0, 16)));
      RETURN_IF_ERROR(RemoveRecursively(staged));
      job.staged.push_back(
          {staged, top.is_file() ? downloads_.size() : SIZE_MAX});
      const Owner whole_owner = placement.OwnerFor(target);
      for (size_t i = piece.first_node; i < piece.end_node; ++i) {
        const TreeNode& node = placement.nodes[i];
        std::string path = placement.PathOf(node);
        const Owner owner = whole ? whole_owner : placement.OwnerFor(path);
        RETURN_IF_ERROR(
            StageNode(node, JoinPath(staged, PathBelow(path, target)), owner));
        if (node.kind == TreeNode::Kind::kSymlink) {
          links_.push_back(
              {std::move(path), {}, Digest::Of(node.target), owner});
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status StageNode(const TreeNode& node, std::string path, Owner owner) {
    if (node.is_file()) {
      downloads_.push_back({{std::move(path), {}, node.digest, owner},
                            node.kind == TreeNode::Kind::kExecutable});
      return absl::OkStatus();
    }
    const int result = node.kind == TreeNode::Kind::kDirectory
                           ? mkdir(path.c_str(), 0777)
                           : symlink(node.target.c_str(), path.c_str());
    return result == 0 ? absl::OkStatus()
                       : ERRNO_ERROR("creating ", Quote(path));
  }

  absl::Status SwapIn(const Job& job, Displacer& displacer) {
    const Placement& placement = job.placement;
    const RestorePlan& plan = *job.plan;
    for (const std::string& path : placement.cleared) {
      RETURN_IF_ERROR(displacer.MoveAside(path, OwnerOf(path)));
    }
    // A directory is away while it is mended, so that a mix of old and new can
    // never pass for the output, and nothing is displaced into it.
    const bool mended = plan.pieces.empty() ? !plan.extras.empty()
                                            : plan.pieces[0].first_node != 0;
    std::string base = placement.path;
    if (placement.mode == Placement::Mode::kWhole && mended) {
      ASSIGN_OR_RETURN(base, displacer.Hide(placement.path));
    }
    const auto move_aside = [&](const std::string& path) {
      return displacer.MoveAside(
          JoinPath(base, PathBelow(path, placement.path)),
          placement.OwnerFor(path), path);
    };
    for (const std::string& extra : plan.extras)
      RETURN_IF_ERROR(move_aside(extra));
    for (size_t i = 0; i < plan.pieces.size(); ++i) {
      const TreeNode& top = placement.nodes[plan.pieces[i].first_node];
      const std::string target = JoinPath(base, top.path);
      ASSIGN_OR_RETURN(const Stamp now, StampOf(target, Links::kKeep));
      if (now.exists() != plan.pieces[i].obstacle.exists()) {
        return absl::AbortedError(absl::StrCat(Quote(placement.PathOf(top)),
                                               " changed during the restore"));
      }
      if (now.exists()) RETURN_IF_ERROR(move_aside(placement.PathOf(top)));
      RETURN_IF_ERROR(MoveIn(job.staged[i], target, displacer));
    }
    if (base == placement.path) return absl::OkStatus();
    return displacer.Move(base, placement.path).status();
  }

  absl::Status MoveIn(const Staged& staged, const std::string& target,
                      Displacer& displacer) {
    ASSIGN_OR_RETURN(const Stamp moved, displacer.Move(staged.path, target));
    if (staged.download == SIZE_MAX) return absl::OkStatus();
    Stamp& stamp = downloads_[staged.download].file.stamp;
    if (moved.DiffersAtMostInChangeTime(stamp)) stamp = moved;
    return absl::OkStatus();
  }

  // They would come back to life if the user deleted the outputs.
  static void DropPointers(const Job& job) {
    if (job.placement.mode == Placement::Mode::kWhole)
      return DropPointer(job.placement.path);
    for (const RestorePlan::Piece& piece : job.plan->pieces) {
      DropPointer(job.placement.PathOf(job.placement.nodes[piece.first_node]));
    }
  }

  void Remember() {
    std::vector<LocalFile> files = std::move(links_);
    for (LocalFile& link : files) {
      link.stamp = StampOf(link.path, Links::kKeep).value_or(Stamp());
    }
    files.reserve(files.size() + downloads_.size());
    for (Download& download : downloads_)
      files.push_back(std::move(download.file));
    for (const Job& job : jobs_) Adopt(job, files);
    session_.digests.Remember(files);
  }

  // What was right already is the step's from now on, and as new as running
  // would have left it: make goes by that.
  static void Adopt(const Job& job, std::vector<LocalFile>& changed) {
    const Placement& placement = job.placement;
    const bool whole = placement.mode == Placement::Mode::kWhole;
    if (whole && placement.nodes.front().kind == TreeNode::Kind::kDirectory) {
      utimensat(AT_FDCWD, placement.path.c_str(), nullptr, 0);
    }
    const Owner whole_owner = placement.OwnerFor(placement.path);
    for (LocalFile file : job.plan->kept) {
      const Owner owner = whole ? whole_owner : placement.OwnerFor(file.path);
      const bool touched =
          (!whole || file.path == placement.path) && Touch(file);
      if (std::exchange(file.owner, owner) != owner || touched) {
        changed.push_back(std::move(file));
      }
    }
  }

  static bool Touch(LocalFile& file) {
    const absl::StatusOr<Descriptor> opened =
        Open(file.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!opened.ok() ||
        StampOf(opened->get()).value_or(Stamp()) != file.stamp) {
      return false;
    }
    file.stamp = Backdate(opened->get()).value_or(file.stamp);
    return true;
  }

  Session& session_;
  const std::string holder_;
  std::deque<Job> jobs_;
  std::vector<Download> downloads_;
  std::vector<LocalFile> links_;
  bool done_ = false;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> RestorePlacements(
    Session& session, absl::Span<const Placement> placements,
    const BlobMap& at_hand, absl::string_view lock_name) {
  // Steps that run side by side may create the same undeclared directory.
  for (int tried = 0;; ++tried) {
    auto displaced =
        Restorer(session, lock_name)
            .Restore(placements, at_hand,
                     tried == 0 ? Attempt::kFirst : Attempt::kLater);
    if (!absl::IsAborted(displaced.status()) || tried == 3) {
      return displaced;
    }
  }
}

}  // namespace hasrun
