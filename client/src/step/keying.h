// How a step's full recipe is found: before a run to look it up, and after one
// to store it.
#ifndef HASRUN_CLIENT_SRC_STEP_KEYING_H_
#define HASRUN_CLIENT_SRC_STEP_KEYING_H_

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
};

// An entry that holds for this caller now.
struct Match {
  Hit hit;
  // For the entry's outputs that weren't declared.
  std::vector<Placement> undeclared;
};

class Keying {
 public:
  virtual ~Keying() = default;

  // An empty optional is a miss.
  virtual absl::StatusOr<std::optional<Match>> Find(
      const Declaration& declaration) = 0;

  // Every entry that Find could give, for a refresh to replace.
  virtual absl::StatusOr<std::vector<Fingerprint>> FindAll(
      const Declaration& declaration) = 0;

  // Adds the text that, if a result holds it, ties the result to this place.
  virtual void AddNeedles(TextSearch& search) = 0;

  // After a run whose declared outputs and streams are captured: captures the
  // rest, and gives the recipe. An error says why it can't be stored.
  virtual absl::StatusOr<Recipe> Conclude(const Declaration& declaration,
                                          Capture& capture) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_KEYING_H_
