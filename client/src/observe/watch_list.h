// What a step was seen to depend on, without the values. The format is in
// docs/formats.md.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_WATCH_LIST_H_
#define HASRUN_CLIENT_SRC_OBSERVE_WATCH_LIST_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hasrun {

struct Condition {
  enum class Kind : char {
    // The name of these is a path, as Roots names it. The first three follow a
    // symlink, and tell absent from directory from file.
    kContent = 'c',
    kSize = 's',
    kModified = 'm',
    // Whether the caller may write to it.
    kWritable = 'W',
    // The target, if it is a symlink.
    kLink = 'l',
    kListing = 'd',

    // These mark paths that the step changes, which listings leave out.
    // What kind of thing it replaces, but not the content.
    kReplaced = 'r',
    // It must not exist.
    kAbsent = 'a',
    // It doesn't exist, or holds exactly what the entry would put there.
    kAbsentOrDone = 'n',
    // The same, for a directory that may hold other files too.
    kAbsentOrFilled = 'f',

    // The name is searched for on PATH: where it is found, or only what.
    kProgramPath = 'p',
    kProgramContent = 'q',
    // Where a root is, since the step spelled it out.
    kLocation = 'w',
    // That the caller, too, ignores this pattern or variable.
    kIgnoredPath = 'i',
    kIgnoredVariable = 'v',
    // A host reported reading it. Without a name: all that a library may ask.
    kVariable = 'x',
    // The name of these is empty.
    kDirectory = 'D',
    kWholeEnvironment = 'e',
    kEmptyInput = '0',
    kNetworkAllowed = 'k',
  };

  Kind kind = Kind::kContent;
  std::string name;

  bool is_mark() const {
    return kind == Kind::kReplaced || kind == Kind::kAbsent ||
           kind == Kind::kAbsentOrDone || kind == Kind::kAbsentOrFilled;
  }
  friend bool operator==(const Condition&, const Condition&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const Condition& condition) {
    return State::combine(std::move(state), condition.kind, condition.name);
  }
};

// The kind of the recipe's field for a condition. Null for an unknown kind.
const char* FieldKindOf(Condition::Kind kind);

// In the order of first access.
using WatchList = std::vector<Condition>;

// Tools that walk a tree, as grep -r does, cause two for each file.
inline constexpr size_t kMostConditions = 2'000'000;

std::string EncodeWatchList(const WatchList& list);
absl::StatusOr<WatchList> DecodeWatchList(absl::string_view bytes);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_WATCH_LIST_H_
