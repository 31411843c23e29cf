// Environment variables in recipes.
#ifndef HASRUN_CLIENT_SRC_STEP_VARIABLES_H_
#define HASRUN_CLIENT_SRC_STEP_VARIABLES_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "hasrun/recipe.h"

namespace hasrun {

// The locale and the time zone, which change the output of almost anything.
bool IsLocaleVariable(absl::string_view name);

// Adds a digest of the value, never the value. FailedPrecondition for a
// credential: a weak one could be guessed from its digest.
absl::Status AddVariable(absl::string_view name, absl::string_view value,
                         Recipe& recipe);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_VARIABLES_H_
