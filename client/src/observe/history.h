// What became of each path in the course of a trace. Pure.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_HISTORY_H_
#define HASRUN_CLIENT_SRC_OBSERVE_HISTORY_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/src/trace/access.h"

namespace hasrun {

struct PathHistory {
  enum class State {
    kUntouched,
    // It existed, and the command may have changed it in place.
    kOpened,
    // What stands there now, the command made.
    kOwn,
    kRemoved,
  };

  // Whether the command made or removed something here.
  bool replaced() const {
    return state == State::kOwn || state == State::kRemoved;
  }

  // Before the run.
  Stamp original;
  std::string original_target;
  State state = State::kUntouched;
  // The command saw whether the original existed, or what it held.
  bool probed = false;
  bool read = false;
  bool listed = false;
  // The command kept what a file there would have held, as >> does.
  bool needs_absence = false;
  // Opened without emptying, but in a way that can't read.
  bool write_only = false;
  bool linked = false;
  // It looked different later on, though the command hadn't changed it.
  bool changed_by_others = false;
  // A directory that was moved here with content that the command didn't make.
  bool moved_in = false;
  // The access that first changed it.
  const Access* first_change = nullptr;
};

struct History {
  // `accesses` are in order, and must outlive the result.
  static History Of(absl::Span<const Access> accesses);

  // Null for a path that was never met.
  const PathHistory* Find(absl::string_view path) const;
  // The topmost directory above `path` that the command made or removed, or
  // end().
  using Paths = std::map<std::string, PathHistory, std::less<>>;
  Paths::const_iterator ReplacedAbove(absl::string_view path) const;

  // By real path.
  Paths paths;
  // Of the paths that were changed. Few of those above a deep path have one.
  std::set<size_t> changed_lengths;

  // An access that has a path, and whether it met what was there before the
  // run.
  struct Step {
    const Access* access;
    bool saw_original;
  };
  std::vector<Step> steps;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_HISTORY_H_
