#include "client/src/base/text_sketch.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/encoding.h"

namespace hasrun {
namespace {

// A sketch is a letter for text or binary, and two Bloom filters. Words that
// start in lower case would crowd out the others, and few variables do.
constexpr std::array<size_t, 2> kMostFilterBytes = {624, 256};
constexpr size_t kBytesPerMark = 4;
constexpr int kBitsPerMark = 8;

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

struct Mark {
  char first;
  char last;
  // 0 for the two characters around an underscore.
  size_t length;

  size_t filter() const { return absl::ascii_islower(first) ? 1 : 0; }
  size_t Bit(int number, absl::string_view filter) const {
    uint64_t mixed = length << 24 |
                     uint64_t{static_cast<uint8_t>(first)} << 16 |
                     uint64_t{static_cast<uint8_t>(last)} << 8 | number;
    for (int round = 0; round < 3; ++round) {
      mixed = (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9;
    }
    return (mixed >> 32) % (8 * filter.size());
  }
  friend auto operator<=>(const Mark&, const Mark&) = default;
};

std::array<std::set<Mark>, 2> MarksOf(absl::string_view content, bool text) {
  std::array<std::set<Mark>, 2> marks;
  const auto add = [&](const Mark& mark) { marks[mark.filter()].insert(mark); };
  size_t start = 0;
  for (size_t i = 0; i <= content.size(); ++i) {
    const char c = i < content.size() ? content[i] : '\n';
    if (!text && c == '_' && i > 0 && i + 1 < content.size()) {
      add({content[i - 1], content[i + 1], 0});
    }
    if (IsInWord(c)) continue;
    if (i > start && !absl::ascii_isdigit(content[start]) &&
        (text || c == '\0')) {
      add({content[start], content[i - 1], i - start});
    }
    start = i + 1;
  }
  return marks;
}

}  // namespace

bool LooksLikeText(absl::string_view start) {
  return !absl::StrContains(start.substr(0, 8192), '\0');
}

std::string SketchText(absl::string_view content) {
  const bool text = LooksLikeText(content);
  const std::array<std::set<Mark>, 2> marks = MarksOf(content, text);
  std::string sketch = text ? "t" : "b";
  for (size_t i = 0; i < marks.size(); ++i) {
    std::string filter(
        std::min((marks[i].size() + 2) * kBytesPerMark, kMostFilterBytes[i]),
        0);
    for (const Mark& mark : marks[i]) {
      for (int number = 0; number < kBitsPerMark; ++number) {
        const size_t bit = mark.Bit(number, filter);
        filter[bit / 8] = static_cast<char>(filter[bit / 8] | 1 << bit % 8);
      }
    }
    AppendString(filter, sketch);
  }
  return sketch;
}

bool MayMention(absl::string_view sketch, absl::string_view name) {
  Decoder in(sketch);
  const bool text = in.ReadByte().value_or('t') == 't';
  const std::array filters = {in.ReadString().value_or(""),
                              in.ReadString().value_or("")};
  // Of a name such as BASH_FUNC_module%%, text must hold the first word.
  const absl::string_view word =
      name.substr(0, std::ranges::find_if_not(name, IsInWord) - name.begin());
  if (filters[0].empty() || filters[1].empty() || word.empty() ||
      absl::ascii_isdigit(word.front()) || (!text && word != name)) {
    return true;
  }
  const auto has = [&](const Mark& mark) {
    const absl::string_view filter = filters[mark.filter()];
    for (int number = 0; number < kBitsPerMark; ++number) {
      const size_t bit = mark.Bit(number, filter);
      if ((filter[bit / 8] >> bit % 8 & 1) == 0) return false;
    }
    return true;
  };
  if (has({word.front(), word.back(), word.size()})) return true;
  bool may_be_inside = false;
  for (size_t i = 1; !text && i + 1 < word.size(); ++i) {
    if (word[i] != '_') continue;
    if (!has({word[i - 1], word[i + 1], 0})) return false;
    may_be_inside = true;
  }
  return may_be_inside;
}

}  // namespace hasrun
