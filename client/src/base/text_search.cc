#include "client/src/base/text_search.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace hasrun {

size_t FindText(absl::string_view text, absl::string_view needle, size_t from) {
  if (from >= text.size()) return absl::string_view::npos;
  const void* match = memmem(text.data() + from, text.size() - from,
                             needle.data(), needle.size());
  return match == nullptr ? absl::string_view::npos
                          : static_cast<const char*>(match) - text.data();
}

bool StartsWithPath(absl::string_view text, absl::string_view path) {
  return absl::ConsumePrefix(&text, path) &&
         (text.empty() ||
          !(absl::ascii_isalnum(text[0]) || text[0] == '_' || text[0] == '-'));
}

void TextSearch::Stream::Feed(absl::string_view chunk) {
  // A match is judged only with this much in sight from its start.
  const size_t sight = search_.longest_bytes_ + 1;
  const size_t taken = std::min(chunk.size(), sight);
  tail_.append(chunk.data(), taken);
  if (tail_.size() > sight) {
    search_.SearchUpTo(tail_, tail_.size() - sight);
    tail_.erase(0, tail_.size() - sight);
  }
  if (chunk.size() > taken) {
    search_.SearchUpTo(chunk, chunk.size() - sight);
    tail_ = std::string(chunk.substr(chunk.size() - sight));
  }
}

void TextSearch::Add(std::string needle, Match match) {
  longest_bytes_ = std::max(longest_bytes_, needle.size());
  Needle& added = needles_.emplace_back();
  added.text = std::move(needle);
  added.match = match;
}

bool TextSearch::Found(absl::string_view needle) const {
  return std::any_of(needles_.begin(), needles_.end(), [&](const Needle& own) {
    return own.found && own.text == needle;
  });
}

void TextSearch::SearchUpTo(absl::string_view text, size_t end) {
  for (Needle& needle : needles_) {
    for (size_t at = 0; !needle.found; ++at) {
      at = FindText(text, needle.text, at);
      if (at >= end) break;
      if (Matches(needle, text.substr(at))) needle.found = true;
    }
  }
}

bool TextSearch::Matches(const Needle& needle, absl::string_view rest) const {
  if (needle.match == Match::kAnywhere) return true;
  return StartsWithPath(rest, needle.text) &&
         std::none_of(needles_.begin(), needles_.end(),
                      [&](const Needle& other) {
                        return other.match == Match::kAsPath &&
                               other.text.size() > needle.text.size() &&
                               StartsWithPath(rest, other.text);
                      });
}

}  // namespace hasrun
