// The rules that turn a trace into what a step depends on and what it made.
// Pure: all that they know of the disk comes through Circumstances.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_RULES_H_
#define HASRUN_CLIENT_SRC_OBSERVE_RULES_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/observe/roots.h"
#include "client/src/observe/watch_list.h"
#include "client/src/trace/access.h"

namespace hasrun {

struct Circumstances {
  const Roots& roots;
  // Real paths that are no concern of observation: declared outputs, and
  // hasrun's own directory.
  std::vector<std::string> left_out;
  std::vector<std::string> ignore_patterns;
  // Clean and absolute.
  std::vector<std::string> search_directories;
  std::vector<std::string> temporary_directories;
  // Links that led to the current directory before the command started.
  std::vector<std::string> links_entered;
  bool allow_network = false;
  mode_t umask = 022;

  // What stands at a path now that the run is over, not following a last link.
  std::function<Stamp(const std::string&)> stamp_now;
  std::function<std::optional<std::string>(const std::string&)> real_path_now;
};

// A condition, before its path is named for other users.
struct Need {
  Condition::Kind kind = Condition::Kind::kContent;
  // Absolute, for a kind that has a path.
  std::string subject;
  // The command got there from the workspace, wherever that may be.
  bool relative = false;
  // What the command met. Unless it changed that itself, it must still be
  // there.
  Stamp seen;
  // The command hard-linked or reopened it, which moves its change time.
  bool restamped = false;
  // For kListing, as ReadListing gave it; for kReplaced, a link's target.
  std::string detail;
};

struct Made {
  // From the workspace's root.
  std::string name;
  std::string real;
  Stamp stamp;
};

struct Findings {
  // In the order of first access; there may be repeats.
  std::vector<Need> needs;
  // Not declared.
  std::vector<Made> outputs;
  // For each kProgramContent, the directory where the program was found.
  std::map<std::string, std::string> program_directories;
};

// FailedPrecondition if the command did something that can't be observed.
absl::Status CheckAllSeen(absl::Span<const Access> accesses);

// `accesses` are in order. FailedPrecondition says why the result can't be
// stored, and which flag applies.
absl::StatusOr<Findings> ApplyRules(absl::Span<const Access> accesses,
                                    const Circumstances& circumstances);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_RULES_H_
