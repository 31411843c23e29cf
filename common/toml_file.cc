#include "common/toml_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// The parser knows only that a character is out of place. The line shows what
// was meant.
absl::Status ExplainSyntax(const std::string& path, absl::string_view text,
                           const toml::parse_error& error) {
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument(Printable(path),
                           ": it is not UTF-8 text; save it as UTF-8");
  }
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  const size_t number = error.source().begin.line;
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  const absl::string_view line =
      number - 1 < lines.size() ? lines[number - 1] : "";
  const absl::string_view key =
      absl::StripAsciiWhitespace(line.substr(0, line.find_first_of("=:")));
  const std::string problem(error.description());
  const char* remedy =
      absl::StrContains(problem, "redefine") ? "keep one of the two"
      : absl::StrContains(problem, "utf-8")
          ? "save the file as UTF-8"
          : "write key = \"value\", with straight quotes around all but true "
            "and false";
  return InvalidArgument(Printable(path), ":", number, ": ",
                         key.empty() ? "" : Quote(key) + ": ",
                         Printable(problem), "; ", remedy);
}

}  // namespace

absl::Status ReadTomlFile(
    const std::string& path,
    absl::FunctionRef<absl::Status(const std::string& key, const toml::node&)>
        apply) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, limits::kMiB));
  // Each dot of a key nests a table, and the parser recurses on those.
  constexpr int kMostDots = 10'000;
  if (std::ranges::count(text, '.') > kMostDots) {
    return InvalidArgument(Printable(path), ": it is past the limit of ",
                           kMostDots, " dots; shorten it");
  }
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return ExplainSyntax(path, text, error);
  }
  for (const auto& [key, node] : table) {
    const std::string name(key.str());
    if (const absl::Status status = apply(name, node); !status.ok()) {
      return InvalidArgument(DescribeKey(path, name, node), ": ",
                             status.message());
    }
  }
  return absl::OkStatus();
}

std::string DescribeKey(const std::string& path, absl::string_view key,
                        const toml::node& node) {
  return absl::StrCat(Printable(path), ":", node.source().begin.line, ": ",
                      Quote(key));
}

absl::StatusOr<std::string> AsString(const toml::node& node) {
  const auto* text = node.as_string();
  if (text == nullptr) return InvalidArgument("it must be text in quotes");
  if (absl::StrContains(text->get(), '\0')) {
    return InvalidArgument("it holds a NUL character; remove that");
  }
  return text->get();
}

absl::StatusOr<bool> AsBool(const toml::node& node) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  return InvalidArgument("it must be true or false, without quotes");
}

absl::Status AppendStrings(const toml::node& node,
                           std::vector<std::string>& list) {
  const toml::array* array = node.as_array();
  if (array == nullptr) {
    return InvalidArgument(R"(it must be a list, such as ["a", "b"])");
  }
  for (const toml::node& item : *array) {
    ASSIGN_OR_RETURN(list.emplace_back(), AsString(item));
    if (list.back().empty()) return InvalidArgument("it holds empty text");
  }
  return absl::OkStatus();
}

}  // namespace hasrun
