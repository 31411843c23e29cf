#include "client/src/observe/naming.h"

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "client/src/base/paths.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;

// How far above the workspace a script is likely to work its way.
constexpr int kMostStepsUp = 2;

bool HasPath(const Need& need) {
  return need.subject.starts_with('/') && need.kind != Kind::kIgnoredPath;
}

std::string FirstStepFrom(absl::string_view directory, absl::string_view path) {
  const absl::string_view below = PathBelow(path, directory);
  return JoinPath(directory, below.substr(0, below.find('/')));
}

// For an absolute access outside the workspace, how it could have come about.
struct Origin {
  // The first name below the home directory, if it is in there.
  std::optional<std::string> from_home;
  // The first name off the workspace's own path, if it is near the workspace.
  std::optional<std::string> from_workspace;
};

Origin OriginOf(const std::string& path, const Roots& roots) {
  Origin origin;
  const Roots::Holder holder = roots.HolderOf(path);
  if (holder.root != nullptr && holder.root->token != "~") return origin;
  if (holder.root != nullptr)
    origin.from_home = FirstStepFrom(holder.spelling, path);
  if (IsSystemPath(path)) return origin;
  absl::string_view above = roots.workspace();
  for (int up = 0; up < kMostStepsUp && above != "/"; ++up) {
    above = ParentOf(above);
    if (!IsWithin(path, above)) continue;
    const std::string first = FirstStepFrom(above, path);
    // Tools find the home directory, and their settings in it, by $HOME.
    const bool by_home =
        holder.root != nullptr &&
        (IsWithin(holder.spelling, first) ||
         (above == holder.spelling && absl::StartsWith(NameOf(first), ".")));
    if (!by_home && (above != "/" || up == 0)) origin.from_workspace = first;
    break;
  }
  return origin;
}

class Namer {
 public:
  Namer(absl::Span<const Need> needs, const Roots& roots,
        const SpelledOut& spelled_out)
      : roots_(roots), spelled_out_(spelled_out) {
    for (const Need& need : needs) {
      // Libraries are installed somewhere, and not found by "..".
      if (!HasPath(need) || need.relative ||
          !absl::StrContains(NameOf(need.subject), ".so"))
        continue;
      if (auto first = OriginOf(need.subject, roots).from_workspace)
        installed_.insert(*first);
    }
  }

  void Add(const Need& need) {
    if (!HasPath(need)) {
      Add(need.kind == Kind::kIgnoredPath ? roots_.Relocate(need.subject)
                                          : need.subject,
          need);
    } else if (need.relative && !roots_.InWorkspace(need.subject)) {
      Add(RelativePath(need.subject, roots_.workspace()), need);
    } else if (need.relative) {
      Add(roots_.NameFor(need.subject), need);
    } else {
      AddAbsolute(need);
    }
  }

  std::vector<NamedNeed> Finish() && {
    for (const std::string& token : located_)
      named_.push_back({{Kind::kLocation, token}});
    return std::move(named_);
  }

 private:
  void Add(std::string name, const Need& need) {
    Condition condition{need.kind, std::move(name)};
    if (seen_.insert(condition).second)
      named_.push_back({std::move(condition), &need});
  }

  bool InText(const std::optional<std::string>& path) const {
    return path && spelled_out_.in_text.contains(*path);
  }

  void AddAbsolute(const Need& need) {
    const Origin origin = OriginOf(need.subject, roots_);
    if (InText(origin.from_home) ||
        (InText(origin.from_workspace) && !origin.from_home)) {
      return Add(need.subject, need);
    }
    Add(roots_.NameFor(need.subject), need);
    const Roots::Holder holder = roots_.HolderOf(need.subject);
    const bool setting =
        origin.from_home && absl::StartsWith(NameOf(*origin.from_home), ".");
    if (holder.root != nullptr && !setting &&
        InText(std::string(holder.spelling))) {
      located_.insert(holder.root->token);
    }
    if (origin.from_workspace && !installed_.contains(*origin.from_workspace) &&
        !spelled_out_.in_variables.contains(*origin.from_workspace)) {
      Add(RelativePath(need.subject, roots_.workspace()), need);
    }
  }

  const Roots& roots_;
  const SpelledOut& spelled_out_;
  std::set<std::string> installed_;
  std::set<std::string> located_;
  absl::flat_hash_set<Condition> seen_;
  std::vector<NamedNeed> named_;
};

}  // namespace

std::set<std::string> PathsInQuestion(absl::Span<const Need> needs,
                                      const Roots& roots) {
  std::set<std::string> paths;
  for (const Need& need : needs) {
    if (!HasPath(need) || need.relative) continue;
    const Origin origin = OriginOf(need.subject, roots);
    if (origin.from_home) paths.insert(*origin.from_home);
    if (origin.from_workspace) paths.insert(*origin.from_workspace);
    const Roots::Holder holder = roots.HolderOf(need.subject);
    if (holder.root != nullptr && holder.spelling != "/")
      paths.emplace(holder.spelling);
  }
  return paths;
}

std::vector<NamedNeed> NameNeeds(absl::Span<const Need> needs,
                                 const Roots& roots,
                                 const SpelledOut& spelled_out) {
  Namer namer(needs, roots, spelled_out);
  for (const Need& need : needs) namer.Add(need);
  return std::move(namer).Finish();
}

}  // namespace hasrun
