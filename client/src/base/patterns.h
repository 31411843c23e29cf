#ifndef HASRUN_CLIENT_SRC_BASE_PATTERNS_H_
#define HASRUN_CLIENT_SRC_BASE_PATTERNS_H_

#include <algorithm>

#include "absl/strings/string_view.h"

namespace hasrun {

// Whether a name or path, or a directory above the path, matches a glob
// pattern. Quick where the two differ early, as in most rows of a table.
bool MatchesPattern(absl::string_view text, absl::string_view pattern);

template <typename Patterns>
bool MatchesAny(absl::string_view text, const Patterns& patterns) {
  return std::ranges::any_of(patterns, [&](absl::string_view pattern) {
    return MatchesPattern(text, pattern);
  });
}

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_PATTERNS_H_
