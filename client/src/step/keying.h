// How a step's full recipe is found: before a run to look it up, and after one
// to store it.
#ifndef HASRUN_CLIENT_SRC_STEP_KEYING_H_
#define HASRUN_CLIENT_SRC_STEP_KEYING_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/restore_plan.h"
#include "client/src/step/capture.h"
#include "client/src/step/declared_outputs.h"
#include "hasrun/recipe.h"

namespace hasrun {

// All that the caller declared.
struct Declaration {
  Recipe recipe;
  std::vector<DeclaredOutput> outputs;
  // Only asking: a hit doesn't count as use.
  bool peek = false;
  // Go on after a match, to learn all that a refresh must replace.
  bool exhaustive = false;
};

// An entry that holds for this caller now.
struct Match {
  Hit hit;
  // For the entry's outputs that weren't declared.
  std::vector<Placement> undeclared;
  // Those of them that stand there already, and that the step would skip.
  std::vector<std::string> already_done;
};

// Counts as no use.
absl::StatusOr<bool> IsAnyStored(Session& session,
                                 absl::Span<const Fingerprint> fingerprints);

class Keying {
 public:
  virtual ~Keying() = default;

  // An empty optional is a miss.
  virtual absl::StatusOr<std::optional<Match>> Find(
      const Declaration& declaration) = 0;

  // The step's fingerprints as far as Find came: all, if it was exhaustive.
  virtual std::vector<Fingerprint> Fingerprints() const = 0;

  // After Find has missed: false if it would again. One round trip, which
  // counts as no use and examines no file.
  virtual absl::StatusOr<bool> MayHaveArrived() = 0;

  // After Find has missed: recipes that the step may have here, beside the
  // declared one, and what kept an entry from serving, if one was found.
  virtual std::vector<const Recipe*> Guesses() const { return {}; }
  virtual std::string Obstacle() const { return ""; }

  // The recipe that this caller has in the place of an entry's, `theirs`.
  virtual absl::StatusOr<Recipe> Counterpart(const Declaration& declaration,
                                             const Entry& entry,
                                             const Recipe& theirs,
                                             const BlobMap& at_hand) = 0;

  // While the step runs under a lease, `share` may get what it has read so far.
  // Null ends that. A waiter that has something else there gets a name for it.
  virtual void ShareProgress(
      const Declaration& /*declaration*/,
      const std::function<void(std::string)>& /*share*/) {}
  virtual std::optional<std::string> FirstDifference(
      absl::string_view /*progress*/) {
    return std::nullopt;
  }

  // Adds the text that, if a result holds it, ties the result to this place.
  virtual void AddNeedles(TextSearch& search) = 0;

  // After a run whose declared outputs and streams are captured: captures the
  // rest, and gives the recipe. An error says why it can't be stored.
  virtual absl::StatusOr<Recipe> Conclude(const Declaration& declaration,
                                          Capture& capture) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_KEYING_H_
