#include "client/src/step/step_runner.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "client/src/base/paths.h"
#include "client/src/local/path_lock.h"
#include "client/src/step/declare.h"
#include "client/src/step/outage.h"
#include "client/src/step/output_guard.h"
#include "client/src/step/restore_match.h"
#include "client/src/step/secrets.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// A result that took this long is worth asking again a server that was down.
constexpr absl::Duration kWorthAnotherTry = absl::Seconds(10);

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
    if (uncacheable_.empty()) {
      ASSIGN_OR_RETURN(const bool hit, TryHit());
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
  void Notify(absl::string_view message) const {
    if (step_.notify) step_.notify(message);
  }

  void NotifyDisplaced(absl::Span<const std::string> places) const {
    if (!places.empty()) Notify(DescribeDisplaced(session_.workspace, places));
  }

  absl::Status Prepare() {
    ASSIGN_OR_RETURN(DeclaredPaths paths, ResolvePaths(session_, step_, work_));
    uncacheable_ = std::move(paths.uncacheable);
    std::vector<std::string> locked = PathsOf(paths.outputs);
    for (const std::string& path : locked) {
      RETURN_IF_ERROR(MakeDirectories(std::string(ParentOf(path))));
    }
    ASSIGN_OR_RETURN(inputs_, DeclaredInputs::Read(
                                  session_, std::move(paths.inputs), locked));
    declaration_ = Declare(step_, inputs_, std::move(paths.outputs));
    // The same step in the same place may share outputs that it didn't declare.
    lock_name_ = Hash::Of(session_.workspace.root() +
                          declaration_.recipe.fingerprint().ToString())
                     .ToString();
    if (uncacheable_.empty()) locked.push_back(lock_name_);
    // Without the local directory there are no locks, and the step still runs.
    lock_ = LockPaths(session_.local_directory, locked, [&] {
              Notify("waiting for another step that writes the same outputs");
            }).value_or(Descriptor());
    return absl::OkStatus();
  }

  // An error ends the step. The cache's own failures are only noted.
  absl::StatusOr<bool> TryHit() {
    std::optional<Match> match;
    cache_failure_ = GuardAgainstOutage(session_, step_.require_cache, [&] {
      if (step_.refresh) {
        ASSIGN_OR_RETURN(replaces_, keying_.FindAll(declaration_));
      } else {
        ASSIGN_OR_RETURN(match, keying_.Find(declaration_));
      }
      return absl::OkStatus();
    });
    RETURN_IF_ERROR(session_.activity.CheckCancelled());
    result_.reason = step_.refresh ? "refreshed" : "not in the cache";
    if (!match) return false;

    session_.remote.set_patience(absl::Seconds(2));
    Streams streams(session_.local_directory);
    const auto displaced =
        RestoreMatch(session_, declaration_, *match, lock_name_, streams);
    if (!displaced.ok()) {
      RETURN_IF_ERROR(session_.activity.CheckCancelled());
      NoteFailedRestore(match->hit.entry, displaced.status());
      return false;
    }
    result_ = {StepResult::Outcome::kHit, "", match->hit.entry.fingerprint(),
               std::move(match->hit.entry)};
    NotifyDisplaced(*displaced);
    if (work_.replay) RETURN_IF_ERROR(work_.replay(streams));
    return true;
  }

  void NoteFailedRestore(const Entry& entry, const absl::Status& status) {
    result_.reason =
        absl::StrCat("it couldn't be restored: ", status.message());
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
      cache_failure_ = status;
    } else if (absl::IsDataLoss(status)) {
      ReportDamagedEntry(session_, entry);
      replaces_.push_back(entry.fingerprint());
    }
  }

  absl::Status ComputeAndStore() {
    OutputGuard guard(session_, declaration_.outputs);
    Streams streams(session_.local_directory);
    const absl::Time start = absl::Now();
    const absl::StatusOr<std::string> unstorable = Compute(guard, streams);
    const absl::Duration duration = absl::Now() - start;
    if (!unstorable.ok()) {
      const auto displaced = guard.PutBackEarlier();
      displaced.ok() ? NotifyDisplaced(*displaced)
                     : Notify(displaced.status().message());
      return unstorable.status();
    }
    const absl::StatusOr<Draft> draft =
        MakeDraft(guard, streams, *unstorable, duration);
    NotifyDisplaced(guard.KeepNew());
    if (draft.ok())
      result_.fingerprint = draft->publication.entry.fingerprint();
    const absl::Status stored =
        draft.ok() ? Store(*draft, duration) : draft.status();
    if (!stored.ok()) result_.reason = std::string(stored.message());
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Compute(OutputGuard& guard, Streams& streams) {
    RETURN_IF_ERROR(guard.Clear());
    ASSIGN_OR_RETURN(std::string unstorable,
                     work_.compute(declaration_, streams));
    RETURN_IF_ERROR(guard.CheckAllWritten());
    return uncacheable_.empty() ? std::move(unstorable) : uncacheable_;
  }

  absl::StatusOr<Draft> MakeDraft(const OutputGuard& guard,
                                  const Streams& streams,
                                  const std::string& unstorable,
                                  absl::Duration duration) {
    Capture capture(session_);
    const Secrets secrets(CurrentVariables());
    secrets.AddNeedles(capture.search());
    keying_.AddNeedles(capture.search());
    // Also when nothing is stored: this is what marks the files as the step's.
    ASSIGN_OR_RETURN(std::vector<NamedSnapshot> outputs, guard.TakeSnapshots());
    const absl::Status written = capture.AddWritten(std::move(outputs));
    if (!unstorable.empty()) return FailedPrecondition(unstorable);
    RETURN_IF_ERROR(written);
    RETURN_IF_ERROR(inputs_.CheckUnchanged(session_));
    RETURN_IF_ERROR(capture.AddStreams(streams.output, streams.error));
    RETURN_IF_ERROR(
        Secrets::CheckNoUrlPassword(streams.output, "standard output"));
    RETURN_IF_ERROR(
        Secrets::CheckNoUrlPassword(streams.error, "standard error"));
    capture.AddContentKeys(EntryKey::Role::kUsed, inputs_.Digests());
    ASSIGN_OR_RETURN(const Recipe recipe,
                     keying_.Conclude(declaration_, capture));
    RETURN_IF_ERROR(
        secrets.CheckNotFound(capture.search(), "the step's output"));
    ASSIGN_OR_RETURN(
        Draft draft,
        std::move(capture).Finish(
            recipe, {.duration = std::max(duration, absl::Microseconds(1)),
                     .label = step_.label,
                     .summary = step_.summary}));
    draft.publication.replaces = replaces_;
    if (step_.refresh) {
      draft.publication.replaces.push_back(
          draft.publication.entry.fingerprint());
    }
    return draft;
  }

  absl::Status Store(const Draft& draft, absl::Duration duration) {
    if (duration < kWorthAnotherTry) RETURN_IF_ERROR(cache_failure_);
    // Long work is worth waiting out a restart for.
    session_.remote.set_patience(
        std::clamp(duration / 10, absl::Milliseconds(500), absl::Minutes(1)));
    ASSIGN_OR_RETURN(Published published,
                     UploadAndPublish(session_.connection(), draft));
    result_.entry = std::move(published.entry);
    if (published.outcome == Published::Outcome::kConflict) {
      return absl::AlreadyExistsError(absl::StrCat(
          "the cache has other bytes from ",
          Printable(result_.entry->provenance.user),
          " for the same recipe, so the step isn't reproducible; yours stay "
          "here, and --refresh replaces the cache's"));
    }
    result_.outcome = StepResult::Outcome::kStored;
    return absl::OkStatus();
  }

  Session& session_;
  const Step& step_;
  const Work& work_;
  Keying& keying_;
  StepResult& result_;

  DeclaredInputs inputs_;
  Declaration declaration_;
  std::string uncacheable_;
  std::string lock_name_;
  Descriptor lock_;
  absl::Status cache_failure_;
  std::vector<Fingerprint> replaces_;
};

}  // namespace

absl::Status RunStep(Session& session, const Step& step, const Work& work,
                     Keying& keying, StepResult& result) {
  absl::Status status = StepRunner(session, step, work, keying, result).Run();
  if (!status.ok()) result.reason = std::string(status.message());
  return status;
}

}  // namespace hasrun
