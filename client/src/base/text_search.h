#ifndef HASRUN_CLIENT_SRC_BASE_TEXT_SEARCH_H_
#define HASRUN_CLIENT_SRC_BASE_TEXT_SEARCH_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// Where `needle` first stands in `text` at or after `from`, or npos.
size_t FindText(absl::string_view text, absl::string_view needle,
                size_t from = 0);

// Whether `text` starts with `path` or a path below it, rather than with a
// longer name.
bool StartsWithPath(absl::string_view text, absl::string_view path);

// Notes which of a few strings occur in any of many streams. Once the strings
// are added, any thread may search.
class TextSearch {
 public:
  enum class Match {
    kAnywhere,
    // Not where it only starts a longer name, or a longer path that is also
    // searched for. What comes before doesn't matter: it may be a flag like -I.
    kAsPath,
  };

  // Follows one stream, so that a match may span its chunks. The search of its
  // last bytes happens on destruction.
  class Stream {
   public:
    explicit Stream(TextSearch& search) : search_(search) {}
    ~Stream() { search_.Search(tail_); }
    void Feed(absl::string_view chunk);

   private:
    TextSearch& search_;
    std::string tail_;
  };

  void Add(std::string needle, Match match);
  void Search(absl::string_view text) { SearchUpTo(text, text.size()); }

  bool empty() const { return needles_.empty(); }
  bool Found(absl::string_view needle) const;

 private:
  struct Needle {
    std::string text;
    Match match = Match::kAnywhere;
    std::atomic<bool> found = false;
  };

  // Looks only at matches that start before `end`.
  void SearchUpTo(absl::string_view text, size_t end);
  bool Matches(const Needle& needle, absl::string_view rest) const;

  std::deque<Needle> needles_;
  size_t longest_bytes_ = 0;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_TEXT_SEARCH_H_
