#include "client/src/trace/resolver.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"

namespace hasrun {
namespace {

// As the kernel allows.
constexpr int kMostLinks = 40;

Stamp Examine(const std::string& path) {
  return StampOf(path, Links::kKeep).value_or(Stamp());
}

// "" for a link in /proc to something with no path, such as a pipe.
std::string TargetOf(pid_t process, const std::string& link) {
  if (link == "/proc/self" || link == "/proc/thread-self") {
    return absl::StrCat("/proc/", process);
  }
  std::string target = ReadLink(link).value_or("");
  const bool pathless =
      IsWithin(link, "/proc") &&
      (!target.starts_with('/') || target.ends_with(" (deleted)"));
  return pathless ? "" : target;
}

}  // namespace

void Resolver::Resolve(pid_t process, Links links, Access& access) {
  int links_left = kMostLinks;
  const absl::string_view parent = ParentOf(access.path);
  // Each name on the way costs a system call with a path of its length, so
  // start from the nearest directory that is known.
  absl::string_view start = parent;
  while (start.size() > 1 && !directories_.contains(start))
    start = ParentOf(start);
  const auto known = directories_.find(start);
  Place place = known == directories_.end() ? Place{"/"} : known->second;
  absl::string_view rest = PathBelow(access.path, start);
  if (start != parent) {
    Place inner = place;
    if (Walk(process, PathBelow(parent, start), Links::kFollow, inner,
             links_left)
            .is_directory()) {
      if (!inner.fleeting) directories_.emplace(parent, inner);
      place = std::move(inner);
      rest = NameOf(access.path);
    } else {
      links_left = kMostLinks;
    }
  }
  access.before = Walk(process, rest, links, place, links_left);
  access.real = std::move(place.real);
  access.waypoints = std::move(place.waypoints);
  if (access.before.is_symlink())
    access.detail = ReadLink(access.real).value_or("");
}

Stamp Resolver::Walk(pid_t process, absl::string_view rest, Links links,
                     Place& place, int& links_left) {
  Stamp stamp;
  bool examined = false;
  while (!rest.empty()) {
    const std::pair<absl::string_view, absl::string_view> split =
        absl::StrSplit(rest, absl::MaxSplits('/', 1));
    const absl::string_view name = split.first;
    if (examined && !stamp.is_directory()) {
      if (HasComponent(rest, "..")) return stamp;
      place.real = CleanPath(absl::StrCat(place.real, "/", rest));
      return {};
    }
    rest = split.second;
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      place.waypoints.push_back(
          {place.real, examined ? stamp : Examine(place.real)});
      place.real = std::string(ParentOf(place.real));
      examined = false;
      continue;
    }
    place.real = JoinPath(place.real, name);
    place.fleeting |= place.real == "/proc";
    stamp = Examine(place.real);
    examined = true;
    if (!stamp.is_symlink() || (rest.empty() && links == Links::kKeep))
      continue;

    const std::string target = TargetOf(process, place.real);
    place.waypoints.push_back({place.real, stamp});
    if (target.empty() || --links_left < 0) return stamp;
    place.real =
        target.starts_with('/') ? "/" : std::string(ParentOf(place.real));
    stamp = Walk(process, target, Links::kFollow, place, links_left);
  }
  return examined ? stamp : Examine(place.real);
}

}  // namespace hasrun
