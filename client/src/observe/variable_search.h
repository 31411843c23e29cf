// Tells which variables a file may ask for, by looking for their names. Pure.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_SEARCH_H_
#define HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_SEARCH_H_

#include <bitset>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace hasrun {

enum class Mention {
  // As a whole word: for the user's own arguments and scripts.
  kWord,
  // Quoted, in braces or after '$': for other text, where prose is common.
  kInCode,
  // As a string in a program. Linkers merge strings and some languages don't
  // end them, so a name with an inner '_' counts wherever it stands.
  kInProgram,
};

class VariableSearch {
 public:
  explicit VariableSearch(std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  // Adds the names that `text` mentions to `found`.
  void Search(absl::string_view text, Mention mention,
              std::set<std::string>& found) const;

 private:
  // Sorted.
  std::vector<std::string> names_;
  // Each name's first two bytes, which rule out almost every position at once.
  std::bitset<65536> starts_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_SEARCH_H_
