#include "client/src/explain/difference.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/src/base/system_release.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Fields = std::vector<Recipe::Field>;

bool IsPositional(const Recipe::Field& field) {
  size_t index = 0;
  return field.kind == "argument" && absl::SimpleAtoi(field.name, &index);
}

std::vector<std::string> ArgumentsOf(const Recipe& recipe) {
  std::map<std::pair<size_t, std::string>, std::string> by_index;
  for (const Recipe::Field& field : recipe.fields()) {
    if (IsPositional(field))
      by_index[{field.name.size(), field.name}] = field.value;
  }
  std::vector<std::string> arguments;
  arguments.reserve(by_index.size());
  for (auto& [index, value] : by_index) arguments.push_back(std::move(value));
  return arguments;
}

void CompareArguments(const Recipe& before, const Recipe& after,
                      std::vector<Difference>& out) {
  const std::vector<std::string> old_words = ArgumentsOf(before);
  const std::vector<std::string> new_words = ArgumentsOf(after);
  if (old_words.size() == new_words.size()) {
    for (size_t i = 0; i < old_words.size(); ++i) {
      if (old_words[i] != new_words[i])
        out.push_back(
            {"argument", absl::StrCat(i), old_words[i], new_words[i]});
    }
    return;
  }
  const auto [old_first, new_first] = std::mismatch(
      old_words.begin(), old_words.end(), new_words.begin(), new_words.end());
  const auto [old_last, new_last] =
      std::mismatch(old_words.rbegin(), std::make_reverse_iterator(old_first),
                    new_words.rbegin(), std::make_reverse_iterator(new_first));
  const auto join = [](auto first, auto end) {
    return first == end ? std::nullopt
                        : std::optional(absl::StrJoin(first, end, "' '"));
  };
  out.push_back({"argument", absl::StrCat(old_first - old_words.begin()),
                 join(old_first, old_last.base()),
                 join(new_first, new_last.base())});
}

Fields OnlyIn(const Recipe& recipe, const Recipe& other) {
  Fields fields;
  std::set_difference(recipe.fields().begin(), recipe.fields().end(),
                      other.fields().begin(), other.fields().end(),
                      std::back_inserter(fields));
  std::erase_if(fields, IsPositional);
  return fields;
}

int Rank(const Difference& difference) {
  if (difference.kind == "argument" || difference.kind == "parameter") return 0;
  if (difference.kind == "variable") return 2;
  const bool installed =
      difference.name.starts_with('/') || difference.name.starts_with('$');
  return installed ? 3 : 1;
}

bool IsAboutAPath(absl::string_view kind) {
  for (const char* known : {"file", "size", "link", "replaced", "absent",
                            "input", "program", "put"}) {
    if (kind == known) return true;
  }
  return false;
}

// Both texts from just before where they part, so that a change deep in a long
// script shows.
std::pair<std::string, std::string> QuoteChange(absl::string_view before,
                                                absl::string_view after) {
  constexpr size_t kShown = 60;
  const size_t same =
      std::mismatch(before.begin(), before.end(), after.begin(), after.end())
          .first -
      before.begin();
  const size_t from =
      std::max(before.size(), after.size()) > kShown && same > 20 ? same - 20
                                                                  : 0;
  const auto quote = [&](absl::string_view text) {
    return Quote(absl::StrCat(from > 0 ? "..." : "", text.substr(from, kShown),
                              text.size() > from + kShown ? "..." : ""));
  };
  return {quote(before), quote(after)};
}

bool HoldsADigest(absl::string_view value) {
  size_t run = 0;
  return std::any_of(value.begin(), value.end(), [&](char c) {
    run = absl::ascii_isxdigit(c) ? run + 1 : 0;
    return run == 2 * Hash::kSizeBytes;
  });
}

std::string Subject(const Difference& difference) {
  const std::string name = Quote(absl::StripPrefix(difference.name, "./"));
  const std::string& kind = difference.kind;
  if (kind == "argument") return "argument " + Printable(difference.name);
  if (kind == "variable") return "the variable " + Printable(difference.name);
  if (kind == "listing" || kind == "mtime" || kind == "location") {
    return absl::StrCat("the ", kind, " of ",
                        difference.name == "." ? "the workspace" : name);
  }
  if (kind == "search") return "the place on PATH of " + name;
  if (kind == "stdin") return "standard input";
  if (kind == "size" || kind == "replaced" || kind == "absent")
    return "the file " + name;
  return absl::StrCat("the ", Printable(kind),
                      difference.name.empty() ? "" : " " + name);
}

}  // namespace

std::vector<Difference> CompareRecipes(const Recipe& before,
                                       const Recipe& after) {
  std::vector<Difference> differences;
  CompareArguments(before, after, differences);
  std::map<std::pair<std::string, std::string>, Difference> by_name;
  for (const bool is_before : {true, false}) {
    for (const Recipe::Field& field :
         is_before ? OnlyIn(before, after) : OnlyIn(after, before)) {
      Difference& difference =
          by_name
              .try_emplace({field.kind, field.name},
                           Difference{field.kind, field.name})
              .first->second;
      (is_before ? difference.before : difference.after) =
          field.kind == "variable" ? "set" : field.value;
    }
  }
  for (auto& [name, difference] : by_name)
    differences.push_back(std::move(difference));
  std::stable_sort(differences.begin(), differences.end(),
                   [](const Difference& a, const Difference& b) {
                     return Rank(a) < Rank(b);
                   });
  return differences;
}

std::string DescribeDifference(const Difference& difference) {
  const std::string subject = Subject(difference);
  const auto& [kind, name, before, after] = difference;
  if (kind == "observed" && !(before && after)) {
    return before ? "that run was observed"
                  : "that run was made with --no-observe";
  }
  if (kind == "variable") {
    return subject + (!before  ? " is set now"
                      : !after ? " is unset now"
                               : " changed");
  }
  if (IsAboutAPath(kind) && before && after) {
    if (*before == "absent") return subject + " exists now";
    if (*after == "absent") return subject + " is gone";
    if (absl::StartsWith(*before, "executable") !=
            absl::StartsWith(*after, "executable") &&
        before->substr(before->find(' ') + 1) ==
            after->substr(after->find(' ') + 1)) {
      return subject + " changed its executable bit";
    }
  }
  const auto [was, is] = QuoteChange(before.value_or(""), after.value_or(""));
  const bool opaque =
      HoldsADigest(before.value_or("")) || HoldsADigest(after.value_or(""));
  if (!before)
    return absl::StrCat(subject, " is new",
                        opaque || after->empty() ? "" : ": " + is);
  if (!after)
    return absl::StrCat(subject, " is left out",
                        opaque || before->empty() ? "" : ": " + was);
  return opaque ? subject + " changed"
                : absl::StrCat(subject, " was ", was, " and is ", is);
}

std::string SummarizeDifferences(absl::Span<const Difference> differences) {
  constexpr size_t kNamed = 3;
  std::vector<std::string> parts;
  for (const Difference& difference : differences.subspan(0, kNamed)) {
    parts.push_back(DescribeDifference(difference));
  }
  if (differences.size() > kNamed)
    parts.push_back(absl::StrCat("and ", differences.size() - kNamed, " more"));
  const std::string setting = SuggestSetting(differences);
  return absl::StrCat(absl::StrJoin(parts, ", "), setting.empty() ? "" : "; ",
                      setting);
}

std::string SuggestSetting(absl::Span<const Difference> differences) {
  if (differences.empty()) return "";
  std::vector<std::string> names;
  size_t libraries = 0;
  for (const Difference& difference : differences) {
    if (difference.kind == "variable")
      names.push_back(absl::StrCat("\"", Printable(difference.name), "\""));
    if (IsAboutAPath(difference.kind) && IsReleaseLibrary(difference.name))
      ++libraries;
  }
  const std::string start = "if that doesn't matter, add to hasrun.toml: ";
  if (names.size() == differences.size()) {
    return absl::StrCat(start, "ignore_env = [", absl::StrJoin(names, ", "),
                        "]");
  }
  return libraries == differences.size() ? start + "system = \"release\"" : "";
}

}  // namespace hasrun
