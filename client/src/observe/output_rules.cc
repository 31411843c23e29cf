#include "client/src/observe/output_rules.h"

#include <optional>
#include <set>

#include "client/src/base/paths.h"
#include "client/src/config/workspace.h"
#include "client/src/observe/input_rules.h"
#include "common/status.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;
using State = PathHistory::State;

class OutputFinder {
 public:
  OutputFinder(const History& history, const Circumstances& circumstances,
               Scope& scope, Findings& findings)
      : history_(history),
        circumstances_(circumstances),
        scope_(scope),
        findings_(findings),
        goes_by_times_(GoesByTimes(history)) {
    for (const auto& [path, past] : history.paths) {
      if (!past.listed) continue;
      const auto above = history.ReplacedAbove(path);
      listed_inside_.insert(above == history.paths.end() ? path : above->first);
    }
  }

  absl::Status Add(const std::string& real, const PathHistory& past) {
    if (past.state == State::kUntouched || scope_.IsIgnored(real))
      return absl::OkStatus();
    const Stamp now = circumstances_.stamp_now(real);
    const Scope::Place place = scope_.Locate(real, *past.first_change);
    const std::string shown = scope_.Show(place.path);
    RETURN_IF_ERROR(CheckNoEdit(past, now, shown));
    if (past.state == State::kOpened) return absl::OkStatus();
    if (past.changed_by_others || now.exists() != (past.state == State::kOwn)) {
      return FailedPrecondition(shown, " changed during the run");
    }
    if (now.exists()) {
      RETURN_IF_ERROR(CheckRestorable(place.path, past, now, shown));
      const Roots::Holder holder = circumstances_.roots.HolderOf(place.path);
      findings_.outputs.push_back(
          {std::string(PathBelow(place.path, holder.spelling)), real, now});
    } else if (scope_.IsTemporary(place.path)) {
      return absl::OkStatus();
    }
    AddMarks(real, past, now, place);
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckNoEdit(const PathHistory& past, const Stamp& now,
                                  const std::string& shown) {
    if (!past.original.exists()) return absl::OkStatus();
    if (past.state == State::kRemoved) {
      return FailedPrecondition(
          "the command removed or moved ", shown,
          ", which a hit can't do; declare it with -o, or --ignore it");
    }
    const bool unchanged = past.original.is_directory()
                               ? now.mode == past.original.mode
                               : now.DiffersAtMostInChangeTime(past.original);
    if (past.state == State::kOpened ? unchanged : !past.read)
      return absl::OkStatus();
    return FailedPrecondition(
        "the command edited ", shown,
        " in place; write a new file, declare it with -o, or --ignore it");
  }

  absl::Status CheckRestorable(const std::string& path, const PathHistory& past,
                               const Stamp& now,
                               const std::string& shown) const {
    const Roots& roots = circumstances_.roots;
    if (!roots.InWorkspace(path)) {
      return FailedPrecondition(
          "the command left ", shown,
          " outside the workspace; declare it with -o, or --ignore it");
    }
    if (IsProtectedPath(PathBelow(path, roots.HolderOf(path).spelling))) {
      return FailedPrecondition(
          "the command wrote ", shown,
          ", which is never restored "
          "from a cache; --ignore it if it doesn't matter");
    }
    if (past.moved_in ||
        (!now.is_file() && !now.is_directory() && !now.is_symlink())) {
      return FailedPrecondition("the command left ", shown, ", which ",
                                past.moved_in ? "it moved there" : "is no file",
                                "; declare it with -o, or --ignore it");
    }
    // Its owner wanted it kept from others, and the cache would show it to all.
    if ((now.mode & 077) == 0 && (~circumstances_.umask & 044) != 0) {
      return FailedPrecondition("the command made ", shown,
                                " private; to share it, declare it with -o");
    }
    return absl::OkStatus();
  }

  void AddMarks(const std::string& real, const PathHistory& past,
                const Stamp& now, const Scope::Place& place) {
    const std::string parent(ParentOf(real));
    const auto above = history_.ReplacedAbove(real);
    if (above == history_.paths.end()) {
      const Stamp stamp = circumstances_.stamp_now(parent);
      if (!scope_.GoesWithoutSaying(parent, stamp)) {
        findings_.needs.push_back({Kind::kContent,
                                   std::string(ParentOf(place.path)),
                                   place.relative, stamp});
      }
    }
    if (place.bypassed_link) {
      findings_.needs.push_back(
          {Kind::kLink, *place.bypassed_link, false,
           circumstances_.stamp_now(*place.bypassed_link)});
    }
    const std::optional<Kind> mark = past.original.exists()
                                         ? MarkForReplaced(parent, past)
                                         : MarkForNew(real, past, now, above);
    if (!mark) return;
    findings_.needs.push_back({*mark, place.path, place.relative, past.original,
                               false, past.original_target});
    if (goes_by_times_ && past.original.is_file() && past.probed) {
      findings_.needs.push_back(
          {Kind::kModified, place.path, place.relative, past.original});
    }
  }

  bool IsListed(const std::string& directory) const {
    const PathHistory* past = history_.Find(directory);
    return past != nullptr && past->listed;
  }

  // Writing over a plain file unseen does what writing a new one would.
  std::optional<Kind> MarkForReplaced(const std::string& parent,
                                      const PathHistory& past) const {
    const bool plain =
        past.original.is_file() && !past.original.is_executable();
    if (plain && !past.probed && !IsListed(parent)) return std::nullopt;
    return Kind::kReplaced;
  }

  std::optional<Kind> MarkForNew(const std::string& real,
                                 const PathHistory& past, const Stamp& now,
                                 History::Paths::const_iterator above) const {
    if (above != history_.paths.end()) {
      const PathHistory& top = above->second;
      // The mark of a new directory speaks for all that it holds.
      if (!top.original.exists()) {
        const bool must_not_exist =
            now.exists() ? past.needs_absence : !top.probed;
        return must_not_exist && top.state == State::kOwn
                   ? std::optional(Kind::kAbsent)
                   : std::nullopt;
      }
      // A directory that replaces something else starts empty for everyone.
      if (!top.original.is_directory()) return std::nullopt;
    }
    if (!now.exists() || past.needs_absence) return Kind::kAbsent;
    if (now.is_directory()) {
      return past.probed || listed_inside_.contains(real)
                 ? Kind::kAbsentOrDone
                 : Kind::kAbsentOrFilled;
    }
    if (past.probed || IsListed(std::string(ParentOf(real))))
      return Kind::kAbsentOrDone;
    return std::nullopt;
  }

  const History& history_;
  const Circumstances& circumstances_;
  Scope& scope_;
  Findings& findings_;
  const bool goes_by_times_;
  // The topmost new directories in which the command listed something.
  std::set<std::string> listed_inside_;
};

}  // namespace

absl::Status FindOutputs(const History& history,
                         const Circumstances& circumstances, Scope& scope,
                         Findings& findings) {
  OutputFinder finder(history, circumstances, scope, findings);
  for (const auto& [real, past] : history.paths)
    RETURN_IF_ERROR(finder.Add(real, past));
  return absl::OkStatus();
}

}  // namespace hasrun
