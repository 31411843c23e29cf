#include "client/src/observe/variable_search.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hasrun {
namespace {

size_t PairAt(char first, char second) {
  return static_cast<unsigned char>(first) * size_t{256} +
         static_cast<unsigned char>(second);
}

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool Mentions(absl::string_view text, size_t at, absl::string_view name,
              Mention mention) {
  const size_t end = at + name.size();
  const char before = at == 0 ? '\n' : text[at - 1];
  const char after = end == text.size() ? '\n' : text[end];
  const bool word = !IsWordCharacter(before) && !IsWordCharacter(after);
  switch (mention) {
    case Mention::kWord:
      return word;
    case Mention::kInCode:
      return word && (absl::StrContains("\"'{$", before) ||
                      (at >= 2 && absl::StrContains("(!", before) &&
                       absl::StrContains("${", text[at - 2])) ||
                      absl::EndsWith(text.substr(0, at), "env."));
    case Mention::kInProgram:
      return (word && after == '\0') || name.find('_', 1) < name.size() - 1;
  }
  return false;
}

}  // namespace

VariableSearch::VariableSearch(std::vector<std::string> names)
    : names_(std::move(names)) {
  std::erase(names_, "");
  std::sort(names_.begin(), names_.end());
  for (const std::string& name : names_) {
    if (name.size() > 1) starts_.set(PairAt(name[0], name[1]));
    for (int next = 0; name.size() == 1 && next < 256; ++next) {
      starts_.set(PairAt(name[0], static_cast<char>(next)));
    }
  }
}

void VariableSearch::Search(absl::string_view text, Mention mention,
                            std::set<std::string>& found) const {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!starts_[PairAt(text[at], at + 1 < text.size() ? text[at + 1] : '\0')])
      continue;
    const absl::string_view rest = text.substr(at);
    const auto first = std::lower_bound(
        names_.begin(), names_.end(), rest.substr(0, 1),
        [](absl::string_view a, absl::string_view b) { return a < b; });
    for (auto name = first;
         name != names_.end() && name->front() == rest.front(); ++name) {
      if (absl::StartsWith(rest, *name) && Mentions(text, at, *name, mention))
        found.insert(*name);
    }
  }
}

}  // namespace hasrun
