#include "client/src/observe/input_rules.h"

#include <algorithm>

#include "client/src/base/paths.h"
#include "client/src/config/workspace.h"
#include "client/src/observe/program_search.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;
using Op = Access::Op;

class InputFinder {
 public:
  InputFinder(const History& history, const Circumstances& circumstances,
              Scope& scope, Findings& findings)
      : history_(history),
        roots_(circumstances.roots),
        stamp_now_(circumstances.stamp_now),
        real_path_now_(circumstances.real_path_now),
        scope_(scope),
        findings_(findings),
        searches_(FindProgramSearches(history, circumstances)),
        goes_by_times_(GoesByTimes(history)) {}

  absl::Status Add(const History::Step& step) {
    const Access& access = *step.access;
    const PathHistory& past = *history_.Find(access.real);
    RETURN_IF_ERROR(CheckBytecode(access));
    // These lead on to real files, as /dev/fd/5 does.
    const bool by_kernel =
        IsWithin(access.path, "/proc") || IsWithin(access.path, "/dev");
    if (!by_kernel && !HasComponent(access.path, "..") &&
        scope_.IsIgnored(access.path)) {
      return absl::OkStatus();
    }
    if (scope_.IsIgnored(access.real)) {
      // For another caller, the same link may lead to something that counts.
      AddWaypoints(access);
      return absl::OkStatus();
    }
    if (const ProgramSearch* search = searches_.For(access);
        search && AddSearch(*search, access)) {
      return absl::OkStatus();
    }
    if (access.op == Op::kMakeDirectory && scope_.IsLinkedIn(access.real)) {
      AddLinkedDirectory(access);
      return absl::OkStatus();
    }
    const bool counts = step.saw_original && Counts(access, past);
    if (counts) RETURN_IF_ERROR(CheckObservable(access, past));

    const bool as_spelled =
        counts && !past.replaced() && CanStayAsSpelled(access);
    if (!as_spelled) AddWaypoints(access);
    if (!counts) return absl::OkStatus();
    Scope::Place place =
        as_spelled ? SpelledPlace(access) : scope_.Locate(access.real, access);
    if (place.bypassed_link) AddLink(*place.bypassed_link, false);
    AddLook(access, past, std::move(place));
    return absl::OkStatus();
  }

 private:
  // What the command changes has a mark instead, but the listing of a directory
  // that it empties still counts.
  bool Counts(const Access& access, const PathHistory& past) const {
    if (past.replaced())
      return access.op == Op::kList && past.original.is_directory();
    if (access.op != Op::kList &&
        scope_.GoesWithoutSaying(access.real, access.before))
      return false;
    const auto above = history_.ReplacedAbove(access.real);
    if (above == history_.paths.end() || past.changed_by_others) return true;
    // A directory that the command merely makes sure of may hold more for
    // another caller.
    const PathHistory& made = above->second;
    return made.state == PathHistory::State::kOwn && !made.original.exists() &&
           !made.probed;
  }

  absl::Status CheckObservable(const Access& access,
                               const PathHistory& past) const {
    const Stamp& stamp = access.before;
    if (past.changed_by_others) {
      return FailedPrecondition(scope_.Show(access.real),
                                " changed during the run");
    }
    if (access.op == Op::kRead && stamp.exists() && !stamp.is_file() &&
        !stamp.is_directory() && !stamp.is_symlink()) {
      return FailedPrecondition(
          "the command opened ", scope_.Show(access.real),
          ", which is a pipe or device; use a file, or --ignore it");
    }
    if (stamp.exists() && (HasComponent(access.real, kOwnDirectory) ||
                           IsOwnName(NameOf(access.real)))) {
      return FailedPrecondition("the command looked at hasrun's own ",
                                scope_.Show(access.real));
    }
    return absl::OkStatus();
  }

  // Python trusts its cache by the source's size and time, which a copy keeps.
  absl::Status CheckBytecode(const Access& access) const {
    const absl::string_view directory = ParentOf(access.real);
    if (access.op != Op::kRead || !access.before.is_file() ||
        NameOf(directory) != "__pycache__" || !roots_.InWorkspace(directory) ||
        roots_.InEnvironment(directory) ||
        history_.Find(access.real)->replaced()) {
      return absl::OkStatus();
    }
    const absl::string_view name = NameOf(access.real);
    const PathHistory* source = history_.Find(
        JoinPath(ParentOf(directory),
                 absl::StrCat(name.substr(0, name.find('.')), ".py")));
    if (source == nullptr || source->read ||
        source->original.changed_nanos <= access.before.changed_nanos) {
      return absl::OkStatus();
    }
    return FailedPrecondition("Python used ", scope_.Show(access.real),
                              ", which is older than its source; delete it");
  }

  // Returns whether the search stands for the access.
  bool AddSearch(const ProgramSearch& search, const Access& access) {
    if (search.self_contained) {
      findings_.needs.push_back(
          {Kind::kProgramContent, search.name, false, search.stamp});
      findings_.program_directories[search.name] = search.found_in;
      return true;
    }
    findings_.needs.push_back({Kind::kProgramPath, search.name});
    return !access.before.exists();
  }

  // A path whose links the kernel can follow for the next caller needs no
  // conditions on them, and so suits one who has a copy where we have a link.
  // But programs and directories come to know their real place.
  bool CanStayAsSpelled(const Access& access) const {
    if (access.op == Op::kExecute || access.op == Op::kEnter ||
        access.changes() || access.has(Access::kResolved) ||
        (access.op == Op::kRead && access.before.is_directory()) ||
        HasComponent(access.path, "..") ||
        history_.ReplacedAbove(access.real) != history_.paths.end()) {
      return false;
    }
    return !access.waypoints.empty() &&
           std::none_of(access.waypoints.begin(), access.waypoints.end(),
                        [&](const Waypoint& passed) {
                          return history_.Find(passed.path)->replaced() ||
                                 IsWithin(passed.path, "/proc");
                        });
  }

  Scope::Place SpelledPlace(const Access& access) const {
    if (!access.has(Access::kRelative)) return {access.path};
    Scope::Place place = scope_.Locate(access.base, access);
    place.path = JoinPath(place.path, PathBelow(access.path, access.base));
    return place;
  }

  void AddWaypoints(const Access& access) {
    for (const Waypoint& passed : access.waypoints) {
      if (history_.Find(passed.path)->replaced() ||
          scope_.IsIgnored(passed.path) ||
          scope_.GoesWithoutSaying(passed.path, passed.stamp)) {
        continue;
      }
      const Scope::Place place = scope_.Locate(passed.path, access);
      if (scope_.IsLinkedIn(passed.path)) continue;
      // Where ".." leads depends on whether the directory is a link.
      AddLink(place.path, place.relative);
      if (passed.stamp.is_directory()) {
        findings_.needs.push_back(
            {Kind::kContent, place.path, place.relative, passed.stamp});
      }
    }
  }

  // mkdir -p finds a directory there, wherever each user's link leads.
  void AddLinkedDirectory(const Access& access) {
    const std::string real = real_path_now_(access.real).value_or(access.real);
    if (scope_.IsIgnored(real)) return;
    Scope::Place place = scope_.Locate(access.real, access);
    findings_.needs.push_back({Kind::kContent, std::move(place.path),
                               place.relative, stamp_now_(real)});
  }

  void AddLink(const std::string& path, bool relative) {
    const PathHistory* past = history_.Find(path);
    findings_.needs.push_back(
        {Kind::kLink, path, relative,
         past == nullptr ? stamp_now_(path) : past->original});
  }

  void AddLook(const Access& access, const PathHistory& past,
               Scope::Place place) {
    Need need{Kind::kContent, std::move(place.path), place.relative,
              access.before,
              past.linked || past.state == PathHistory::State::kOpened};
    if (access.op == Op::kList) {
      need.kind = Kind::kListing;
      need.detail = access.detail;
      findings_.needs.push_back(std::move(need));
      return;
    }
    const bool follows = access.op <= Op::kEnter;
    if (!follows) {
      findings_.needs.push_back(need);
      findings_.needs.back().kind = Kind::kLink;
    }
    if (access.before.is_symlink() || access.op == Op::kReadLink) return;
    // Installed software is writable for whoever installed it, and tools ask.
    if (access.has(Access::kAsksToWrite) && access.before.exists() &&
        !roots_.IsInstalled(need.subject)) {
      findings_.needs.push_back(need);
      findings_.needs.back().kind = Kind::kWritable;
    }
    const bool only_examined = access.before.is_file() && !past.read;
    const bool in_workspace = roots_.InWorkspace(need.subject);
    if (only_examined && !in_workspace &&
        access.before.size_bytes >= limits::kMiB &&
        past.state == PathHistory::State::kUntouched) {
      need.kind = Kind::kSize;
    }
    findings_.needs.push_back(need);
    if (only_examined && in_workspace && goes_by_times_) {
      need.kind = Kind::kModified;
      findings_.needs.push_back(std::move(need));
    }
  }

  const History& history_;
  const Roots& roots_;
  const std::function<Stamp(const std::string&)>& stamp_now_;
  const decltype(Circumstances::real_path_now)& real_path_now_;
  Scope& scope_;
  Findings& findings_;
  const ProgramSearches searches_;
  const bool goes_by_times_;
};

}  // namespace

absl::Status FindInputs(const History& history,
                        const Circumstances& circumstances, Scope& scope,
                        Findings& findings) {
  InputFinder finder(history, circumstances, scope, findings);
  for (const History::Step& step : history.steps)
    RETURN_IF_ERROR(finder.Add(step));
  return absl::OkStatus();
}

bool GoesByTimes(const History& history) {
  return std::any_of(history.steps.begin(), history.steps.end(),
                     [](const History::Step& step) {
                       const absl::string_view name = NameOf(step.access->path);
                       return step.access->op == Op::kExecute &&
                              step.access->before.exists() &&
                              (name == "make" || name == "gmake" ||
                               name == "ninja" || name == "snakemake");
                     });
}

}  // namespace hasrun
