#include "client/src/base/patterns.h"

#include <fnmatch.h>

#include <string>

namespace hasrun {

bool MatchesPattern(absl::string_view text, absl::string_view pattern) {
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '*' || c == '?' || c == '[' || c == '\\') {
      return fnmatch(std::string(pattern).c_str(), std::string(text).c_str(),
                     FNM_LEADING_DIR) == 0;
    }
    if (i == text.size() || text[i] != c) return false;
  }
  return text.size() == pattern.size() || text[pattern.size()] == '/';
}

}  // namespace hasrun
