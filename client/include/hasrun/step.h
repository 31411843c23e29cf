// A unit of work that the cache can stand in for.
#ifndef HASRUN_STEP_H_
#define HASRUN_STEP_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hasrun/entry.h"
#include "hasrun/recipe.h"

namespace hasrun {

struct Step {
  // All that determines the result, apart from the two lists below.
  Recipe recipe;
  // Files and directories. Their names and content join the recipe.
  std::vector<std::string> inputs;
  // Files and directories that belong to the step, and are replaced whole.
  // Their parents are created, and so is one written with a trailing slash.
  std::vector<std::string> outputs;

  // For people; not in the recipe.
  std::string label;
  std::string summary;

  // Compute even on a hit, and replace the entry for everyone.
  bool refresh = false;
  // Compute even on a hit, and compare the two results.
  bool verify = false;
  // On a hit, leave a pointer file beside each output instead of fetching it.
  bool lazy = false;
  // How long to wait while someone else runs the same step.
  absl::Duration wait = absl::InfiniteDuration();
  // Find the nearest earlier run on a miss, for the result's `reason`.
  bool explain_miss = true;
  // Fail if the cache can't be reached, or the result can't be stored.
  bool require_cache = false;

  // Gets what the user should know, such as where a displaced file went.
  std::function<void(absl::string_view message)> notify;
  // Gets the reason for a delay: a long step begins, or someone else runs it.
  std::function<void(absl::string_view message)> on_wait;
};

struct StepResult {
  enum class Outcome { kHit, kStored, kUnstored };

  Outcome outcome = Outcome::kUnstored;
  // Why the step ran, or why its result wasn't stored.
  std::string reason;
  // Unset if the step couldn't be given one.
  std::optional<Fingerprint> fingerprint;
  // What the cache holds under that fingerprint.
  std::optional<Entry> entry;
  // Set if a stored result was verified: the outputs that came out otherwise.
  std::optional<std::vector<std::string>> differing;
};

}  // namespace hasrun

#endif  // HASRUN_STEP_H_
