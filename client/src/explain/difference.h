// How two recipes differ, for people. Pure.
#ifndef HASRUN_CLIENT_SRC_EXPLAIN_DIFFERENCE_H_
#define HASRUN_CLIENT_SRC_EXPLAIN_DIFFERENCE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "hasrun/recipe.h"

namespace hasrun {

struct Difference {
  std::string kind;
  std::string name;
  // Unset where a recipe has no such field. Of a variable these say only "set".
  std::optional<std::string> before;
  std::optional<std::string> after;
};

// What the user would look at first comes first. Arguments that were inserted,
// dropped or changed together are one difference.
std::vector<Difference> CompareRecipes(const Recipe& before,
                                       const Recipe& after);

// One printable line, such as "the file 'helper.py' changed".
std::string DescribeDifference(const Difference& difference);

// The first few in one line, and the setting that would make a hit, if any.
std::string SummarizeDifferences(absl::Span<const Difference> differences);

// That setting alone, or "".
std::string SuggestSetting(absl::Span<const Difference> differences);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_EXPLAIN_DIFFERENCE_H_
