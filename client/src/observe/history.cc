#include "client/src/observe/history.h"

#include <string_view>
#include <utility>

#include "client/src/base/paths.h"

namespace hasrun {
namespace {

using Op = Access::Op;
using State = PathHistory::State;

std::string_view Key(absl::string_view path) {
  return {path.data(), path.size()};
}

bool LooksTheSame(const Stamp& a, const Stamp& b) {
  return a.is_file()
             ? a.DiffersAtMostInChangeTime(b)
             : a.IsSameFile(b) && (a.mode & S_IFMT) == (b.mode & S_IFMT);
}

class Historian {
 public:
  explicit Historian(History& history) : history_(history) {}

  void Add(const Access& access) {
    for (const Waypoint& waypoint : access.waypoints) {
      PathHistory& passed = Meet(waypoint.path, waypoint.stamp);
      passed.probed |= !passed.replaced();
    }
    PathHistory& path = Meet(access.real, access.before);
    const bool saw_original = !path.replaced();
    history_.steps.push_back({&access, saw_original});
    if (saw_original && access.before.is_symlink())
      path.original_target = access.detail;
    if (access.changes() && !access.has(Access::kFailed)) {
      NoteChange(access.real, path, access);
      Change(access, path);
      return;
    }
    path.listed |= access.op == Op::kList;
    if (!saw_original) return;
    path.probed = true;
    path.read |= (access.op == Op::kRead || access.op == Op::kExecute) &&
                 access.before.is_file();
    path.linked |= access.has(Access::kLinked);
  }

 private:
  PathHistory& Meet(const std::string& real, const Stamp& now) {
    const auto [found, added] = history_.paths.try_emplace(real);
    PathHistory& path = found->second;
    // Below a directory that the command made, there was nothing.
    if (added && history_.ReplacedAbove(real) == history_.paths.end())
      path.original = now;
    path.changed_by_others |=
        path.state == State::kUntouched && !LooksTheSame(path.original, now);
    return path;
  }

  void NoteChange(const std::string& real, PathHistory& path,
                  const Access& by) {
    if (path.first_change == nullptr) path.first_change = &by;
    history_.changed_lengths.insert(real.size());
  }

  void Change(const Access& access, PathHistory& path) {
    const bool was_original = !path.replaced();
    switch (access.op) {
      case Op::kWrite:
        return Write(access, path);
      case Op::kEmpty:
        // A file that was open for reading too may have been read first.
        if (path.state == State::kUntouched || path.write_only) {
          path.probed |= path.state == State::kUntouched;
          path.needs_absence = false;
          path.state = State::kOwn;
        }
        return;
      case Op::kChangeInPlace:
        if (was_original) {
          path.state = State::kOpened;
          path.probed = true;
        }
        return;
      case Op::kRenameFrom:
        moving_ = &access;
        // What is moved lives on, so this is as good as reading it.
        path.read |= was_original;
        path.probed |= was_original;
        return;
      case Op::kRenameTo:
        path.probed |= was_original && access.has(Access::kProbes);
        return Move(access, path);
      default:
        // A directory's mere making is no probe: mkdir -p accepts either way.
        path.probed |= was_original && access.op != Op::kMakeDirectory;
        path.write_only = false;
        path.state = access.op == Op::kRemove ? State::kRemoved : State::kOwn;
    }
  }

  static void Write(const Access& access, PathHistory& path) {
    if (path.replaced()) {
      path.write_only = false;
      path.state = State::kOwn;
      return;
    }
    path.probed |= access.has(Access::kProbes);
    if (access.has(Access::kTruncates)) {
      path.state = State::kOwn;
      return;
    }
    path.write_only = !access.has(Access::kReadable);
    path.read |= access.has(Access::kReadable) && path.original.exists();
    path.needs_absence = !path.original.exists();
    path.state = path.original.exists() ? State::kOpened : State::kOwn;
  }

  void Move(const Access& to, PathHistory& destination) {
    const std::string& from = moving_->real;
    if (from == to.real) return;
    PathHistory& source = history_.paths.at(from);
    const bool directory = moving_->before.is_directory();
    destination.moved_in =
        directory && (source.state != State::kOwn || source.moved_in);
    // Moving a directory fails if a full one stands there.
    destination.probed |= directory;
    destination.write_only = false;
    destination.state = State::kOwn;
    source.state = State::kRemoved;
    if (!directory) return;
    std::vector<std::string> moved;
    for (auto below = history_.paths.lower_bound(from + "/");
         below != history_.paths.end() && IsWithin(below->first, from);
         ++below) {
      if (below->second.state != State::kOwn) continue;
      below->second.state = State::kRemoved;
      moved.push_back(JoinPath(to.real, PathBelow(below->first, from)));
    }
    for (const std::string& path : moved) {
      PathHistory& arrived = history_.paths[path];
      arrived.state = State::kOwn;
      NoteChange(path, arrived, to);
    }
  }

  History& history_;
  const Access* moving_ = nullptr;
};

}  // namespace

History History::Of(absl::Span<const Access> accesses) {
  History history;
  Historian historian(history);
  for (const Access& access : accesses) {
    if (access.has_path()) historian.Add(access);
  }
  return history;
}

const PathHistory* History::Find(absl::string_view path) const {
  const auto found = paths.find(Key(path));
  return found == paths.end() ? nullptr : &found->second;
}

History::Paths::const_iterator History::ReplacedAbove(
    absl::string_view path) const {
  for (const size_t length : changed_lengths) {
    if (length >= path.size()) break;
    if (path[length] != '/') continue;
    const auto found = paths.find(Key(path.substr(0, length)));
    if (found != paths.end() && found->second.replaced()) return found;
  }
  return paths.end();
}

}  // namespace hasrun
