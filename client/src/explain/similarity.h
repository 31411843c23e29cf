// The keys by which a miss finds the nearest earlier run among any number.
// Pure.
#ifndef HASRUN_CLIENT_SRC_EXPLAIN_SIMILARITY_H_
#define HASRUN_CLIENT_SRC_EXPLAIN_SIMILARITY_H_

#include <vector>

#include "hasrun/recipe.h"

namespace hasrun {

// One key for the whole recipe, and one for the recipe without each of its
// parts. Two recipes share a key if one part was changed, added or dropped.
// All variables together are a part, and so are all installed files.
std::vector<Hash> NearKeys(const Recipe& recipe);

// Keys that runs of much the same step share, the most telling first.
std::vector<Hash> FarKeys(const Recipe& recipe);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_EXPLAIN_SIMILARITY_H_
