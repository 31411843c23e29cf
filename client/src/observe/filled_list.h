#ifndef HASRUN_CLIENT_SRC_OBSERVE_FILLED_LIST_H_
#define HASRUN_CLIENT_SRC_OBSERVE_FILLED_LIST_H_

#include <vector>

#include "absl/status/statusor.h"
#include "client/src/observe/filler.h"
#include "hasrun/recipe.h"

namespace hasrun {

// A watch list with one caller's answers.
struct FilledList {
  // The variables that its files mention.
  VariableRules::Names Variables() const;

  // The declared recipe, with a field for each condition and each variable.
  // FailedPrecondition if one of those is a credential.
  absl::StatusOr<Recipe> ToRecipe(const Recipe& declared,
                                  const VariableRules& rules) const;

  // The keys to publish the list under, and to search for others with, from the
  // least to the most specific.
  //
  // A command does the same until an answer differs. So each key stands for a
  // beginning of the list with its answers, and a caller who shares one finds
  // the lists that go on from there. That picks one out of thousands of
  // variants in a step or two, even when each reads other files.
  std::vector<Hash> Keys(const Fingerprint& declared,
                         const VariableRules& rules) const;

  WatchList list;
  std::vector<const Answer*> answers;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_FILLED_LIST_H_
