#include "client/src/step/variables.h"

#include "absl/strings/match.h"
#include "client/src/step/secrets.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

bool IsLocaleVariable(absl::string_view name) {
  // Terminals pass their name over SSH under LC_, which gets through.
  return name == "LANG" || name == "LANGUAGE" || name == "TZ" ||
         (absl::StartsWith(name, "LC_") &&
          !absl::StartsWith(name, "LC_TERMINAL"));
}

absl::Status AddVariable(absl::string_view name, absl::string_view value,
                         Recipe& recipe) {
  if (IsCredential(name, value)) {
    return FailedPrecondition(
        "the result depends on ", Printable(name),
        ", which looks like a credential; if it only grants access, name it "
        "with --ignore-env and not with -e");
  }
  recipe.Add("variable", name, Hash::Of(value).ToString());
  return absl::OkStatus();
}

}  // namespace hasrun
