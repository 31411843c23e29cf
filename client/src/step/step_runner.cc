#include "client/src/step/step_runner.h"

#include <algorithm>
#include <future>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/src/local/outer_steps.h"
#include "client/src/local/path_lock.h"
#include "client/src/staging/damage.h"
#include "client/src/step/make_draft.h"
#include "client/src/step/nearest.h"
#include "client/src/step/outage.h"
#include "client/src/step/restore_match.h"
#include "client/src/step/turn.h"
#include "client/src/step/verify.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun {
namespace {

// A step this long is worth telling the user of beforehand, and worth asking
// again a server that was down.
constexpr absl::Duration kLongStep = absl::Seconds(10);

class StepRunner {
 public:
  StepRunner(Session& session, const Step& step, const Work& work,
             Keying& keying, StepResult& result)
      : session_(session),
        step_(step),
        work_(work),
        keying_(keying),
        result_(result) {}

  absl::Status Run() {
    RETURN_IF_ERROR(Prepare());
    if (declared_.uncacheable.empty()) {
      ASSIGN_OR_RETURN(const bool hit, HitOrTakeTurn());
      if (hit) return absl::OkStatus();
    }
    if (step_.require_cache) RETURN_IF_ERROR(cache_failure_);
    RETURN_IF_ERROR(ComputeAndStore());
    if (step_.require_cache &&
        result_.outcome == StepResult::Outcome::kUnstored) {
      return FailedPrecondition("the result must be stored, but ",
                                result_.reason);
    }
    return absl::OkStatus();
  }

 private:
  void NotifyDisplaced(absl::Span<const std::string> places) const {
    if (!places.empty() && step_.notify)
      step_.notify(DescribeDisplaced(session_.workspace, places));
  }

  absl::Status Prepare() {
    ASSIGN_OR_RETURN(declared_, Declared::Resolve(session_, step_, work_));
    RETURN_IF_ERROR(declared_.MakeParents().status());
    ASSIGN_OR_RETURN(const std::vector<std::string> displaced,
                     declared_.StageInputs(session_, step_.summary));
    NotifyDisplaced(displaced);
    RETURN_IF_ERROR(declared_.ReadInputs(session_));
    std::vector<std::string> locked = PathsOf(declared_.declaration.outputs);
    // The same step in the same place may share outputs that it didn't declare.
    lock_name_ =
        Hash::Of(session_.workspace.root() + declared_.fingerprint.ToString())
            .ToString();
    if (declared_.uncacheable.empty()) locked.push_back(lock_name_);
    bool waited = false;
    // Without the local directory there are no locks, and the step still runs.
    lock_ = LockPaths(session_.local_directory, locked, [&] {
              waited = true;
              if (step_.on_wait)
                step_.on_wait(
                    "waiting for another step that writes the same outputs");
            }).value_or(Descriptor());
    return waited ? declared_.ReadInputs(session_) : absl::OkStatus();
  }

  absl::StatusOr<bool> HitOrTakeTurn() {
    ASSIGN_OR_RETURN(const bool hit, TryHit());
    if (hit || !cache_failure_.ok() || !result_.reason.empty()) return hit;
    AskForSimilar();
    if (!IsInsideStep(declared_.fingerprint)) {
      ASSIGN_OR_RETURN(Turn turn,
                       TakeTurn(session_, step_, keying_, declared_.fingerprint,
                                [&](bool waited) {
                                  return waited ? LookAfterWaiting()
                                                : LookAgain();
                                }));
      if (turn.hit) return true;
      lease_ = std::move(turn.lease);
    }
    if (result_.reason.empty()) ExplainMiss();
    return false;
  }

  absl::StatusOr<bool> LookAfterWaiting() {
    RETURN_IF_ERROR(declared_.ReadInputs(session_));
    ASSIGN_OR_RETURN(const bool hit, TryHit());
    // The run that we waited for may be the nearest.
    if (!hit && cache_failure_.ok()) AskForSimilar();
    return hit;
  }

  absl::StatusOr<bool> LookAgain() {
    bool arrived = false;
    cache_failure_ = GuardAgainstOutage(session_, step_.require_cache, [&] {
      ASSIGN_OR_RETURN(arrived, keying_.MayHaveArrived());
      return absl::OkStatus();
    });
    RETURN_IF_ERROR(session_.activity.CheckCancelled());
    return arrived ? TryHit() : false;
  }

  // An error ends the step. The cache's own failures are only noted. If the
  // step is to run for another reason than a miss, the result gets that reason.
  absl::StatusOr<bool> TryHit() {
    std::optional<Match> match;
    cache_failure_ = GuardAgainstOutage(session_, step_.require_cache, [&] {
      if (step_.refresh) result_.reason = "refreshed";
      declared_.declaration.exhaustive = step_.refresh;
      declared_.declaration.peek = step_.verify || step_.refresh;
      ASSIGN_OR_RETURN(match, keying_.Find(declared_.declaration));
      if (step_.refresh) replaces_ = keying_.Fingerprints();
      return absl::OkStatus();
    });
    RETURN_IF_ERROR(session_.activity.CheckCancelled());
    // A result whose objects are gone can't be verified, only made again.
    if (match && (step_.refresh ||
                  (step_.verify &&
                   CheckOutsideOutputs(session_, match->hit.entry).ok()))) {
      if (step_.verify) result_.reason = "verified: the same result";
      passed_over_ = std::exchange(match, std::nullopt);
    }
    return match ? Restore(*match) : false;
  }

  absl::StatusOr<bool> Restore(Match& match) {
    session_.remote.set_patience(absl::Seconds(2));
    Streams streams(session_.local_directory);
    const auto displaced = RestoreMatch(session_, declared_.declaration, match,
                                        step_, lock_name_, streams);
    const Entry& entry = match.hit.entry;
    if (displaced.ok()) {
      result_ = {StepResult::Outcome::kHit, "", entry.fingerprint(), entry};
      NotifyDisplaced(*displaced);
      if (work_.replay) RETURN_IF_ERROR(work_.replay(streams));
      return true;
    }
    RETURN_IF_ERROR(session_.activity.CheckCancelled());
    const absl::Status& status = displaced.status();
    result_.reason =
        absl::StrCat("it couldn't be restored: ", status.message());
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
      cache_failure_ = status;
    } else if (absl::IsDataLoss(status)) {
      ReportDamagedEntry(session_, entry);
      replaces_.push_back(entry.fingerprint());
    }
    return false;
  }

  // Its round trips pass while those for the lease do.
  void AskForSimilar() {
    constexpr uint32_t kRunsCompared = 3;
    if (!step_.explain_miss) return;
    similar_ = std::async(
        std::launch::async,
        [this, keys = KeysOfSimilar(keying_, declared_.declaration)] {
          return FetchSimilar(session_, keys, kRunsCompared);
        });
  }

  void ExplainMiss() {
    result_.reason = "not in the cache";
    if (!step_.explain_miss) return;
    absl::StatusOr<SimilarRuns> similar = similar_.get();
    if (!similar.ok() || !cache_failure_.ok()) return;
    const auto nearest = FindNearest(session_, keying_, declared_.declaration,
                                     *std::move(similar));
    if (!nearest.ok()) return;
    result_.reason = DescribeMiss(keying_, *nearest);
    if (*nearest && (*nearest)->entry.provenance.duration >= kLongStep &&
        step_.on_wait) {
      step_.on_wait(
          absl::StrCat("running (the nearest earlier run took ",
                       FormatElapsed((*nearest)->entry.provenance.duration),
                       "): ", result_.reason));
    }
  }

  // Also when the result can't be stored: writing them is part of the step.
  absl::Status WriteOutsideOutputs(absl::StatusOr<Draft>& draft) {
    for (const OutsidePath& output : declared_.outside_outputs) {
      ASSIGN_OR_RETURN(Output staged, (passed_over_ && step_.verify
                                           ? DescribeAsObjects
                                           : StageOut)(session_, output));
      if (draft.ok()) PointDraftOutside(output, std::move(staged), *draft);
    }
    return absl::OkStatus();
  }

  absl::Status ComputeAndStore() {
    for (const OutsidePath& output : declared_.outside_outputs) {
      ASSIGN_OR_RETURN(const std::string warning,
                       CheckDestination(session_, output));
      if (!warning.empty() && step_.notify) step_.notify(warning);
    }
    OutputGuard guard(session_, declared_.declaration.outputs);
    Streams streams(session_.local_directory);
    const absl::StatusOr<FinishedRun> run = Compute(guard, streams);
    if (!run.ok()) {
      const auto displaced = guard.PutBackEarlier();
      if (!displaced.ok() && step_.notify)
        step_.notify(displaced.status().message());
      NotifyDisplaced(displaced.value_or(std::vector<std::string>()));
      return run.status();
    }
    absl::StatusOr<Draft> draft =
        MakeDraft(session_, step_, declared_, keying_, *run);
    NotifyDisplaced(guard.KeepNew());
    RETURN_IF_ERROR(WriteOutsideOutputs(draft));
    const absl::Status stored =
        draft.ok() ? Store(*draft, run->duration) : draft.status();
    if (!stored.ok()) result_.reason = std::string(stored.message());
    if (lease_)
      lease_->End(result_.entry ? Lease::Ending::kDone
                                : Lease::Ending::kUnstorable);
    return absl::OkStatus();
  }

  absl::StatusOr<FinishedRun> Compute(OutputGuard& guard, Streams& streams) {
    ASSIGN_OR_RETURN(const bool fetched, declared_.inputs.FetchLazy(session_));
    if (fetched) RETURN_IF_ERROR(declared_.ReadInputs(session_));
    // A step that finds its work done would verify or refresh nothing.
    RETURN_IF_ERROR(guard.Clear(passed_over_ ? passed_over_->already_done
                                             : std::vector<std::string>()));
    const Declaration& declaration = declared_.declaration;
    const InsideStep inside(declared_.fingerprint);
    if (lease_) {
      keying_.ShareProgress(declaration, [this](std::string progress) {
        lease_->Share(std::move(progress));
      });
    }
    const absl::Time start = absl::Now();
    absl::StatusOr<std::string> unstorable =
        work_.compute(declaration, streams);
    const absl::Duration duration = absl::Now() - start;
    keying_.ShareProgress(declaration, nullptr);
    RETURN_IF_ERROR(unstorable.status());
    RETURN_IF_ERROR(guard.CheckAllWritten());
    return FinishedRun{guard, streams, duration,
                       declared_.uncacheable.empty() ? *std::move(unstorable)
                                                     : declared_.uncacheable};
  }

  absl::Status Store(Draft& draft, absl::Duration duration) {
    result_.fingerprint = draft.publication.entry.fingerprint();
    if (duration < kLongStep) RETURN_IF_ERROR(cache_failure_);
    // Long work is worth waiting out a restart for.
    session_.remote.set_patience(
        std::clamp(duration / 10, absl::Milliseconds(500), absl::Minutes(1)));
    draft.publication.replaces = replaces_;
    if (step_.refresh)
      draft.publication.replaces.push_back(*result_.fingerprint);
    if (passed_over_ && step_.verify) {
      ASSIGN_OR_RETURN(
          result_.differing,
          FindDifferingOutputs(session_, draft, passed_over_->hit.entry));
    }
    // Also after verifying, so that the daemon counts a conflict.
    absl::StatusOr<Published> published =
        UploadAndPublish(session_.connection(), draft);
    if (result_.differing && !result_.differing->empty()) {
      result_.entry = passed_over_->hit.entry;
      return Conflict(*result_.differing);
    }
    RETURN_IF_ERROR(published.status());
    result_.entry = std::move(published->entry);
    if (published->outcome == Published::Outcome::kConflict) {
      return Conflict(FindDifferingOutputs(session_, draft, *result_.entry)
                          .value_or(std::vector<std::string>()));
    }
    result_.outcome = StepResult::Outcome::kStored;
    return absl::OkStatus();
  }

  absl::Status Conflict(absl::Span<const std::string> differing) const {
    constexpr size_t kNamed = 5;
    std::vector<std::string> names;
    for (const std::string& name : differing.subspan(0, kNamed))
      names.push_back(Quote(name));
    if (differing.size() > kNamed)
      names.push_back(absl::StrCat("and ", differing.size() - kNamed, " more"));
    return absl::AlreadyExistsError(absl::StrCat(
        "the step isn't reproducible: ",
        Printable(result_.entry->provenance.user), " stored another ",
        names.empty() ? "result" : absl::StrJoin(names, ", "),
        " for it; yours stays here, and --refresh replaces the cache's"));
  }

  Session& session_;
  const Step& step_;
  const Work& work_;
  Keying& keying_;
  StepResult& result_;

  Declared declared_;
  std::string lock_name_;
  Descriptor lock_;
  std::unique_ptr<Lease> lease_;
  absl::Status cache_failure_;
  std::vector<Fingerprint> replaces_;
  // A hit that the step is to run in spite of.
  std::optional<Match> passed_over_;
  std::future<absl::StatusOr<SimilarRuns>> similar_;
};

}  // namespace

absl::Status RunStep(Session& session, const Step& step, const Work& work,
                     Keying& keying, StepResult& result) {
  if (step.refresh && step.verify) {
    return InvalidArgument(
        "a step can't both replace its result and verify it");
  }
  absl::Status status = StepRunner(session, step, work, keying, result).Run();
  if (!status.ok()) result.reason = std::string(status.message());
  return status;
}

}  // namespace hasrun
