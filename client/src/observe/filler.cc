#include "client/src/observe/filler.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/base/system_release.h"
#include "client/src/observe/ignored_paths.h"
#include "client/src/observe/relocated_digests.h"
#include "client/src/step/declared_inputs.h"
#include "client/src/trace/access.h"
#include "common/hasher.h"
#include "common/status.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;

constexpr char kAbsent[] = "absent";

const char* ShapeOf(const Stamp& stamp) {
  if (!stamp.exists()) return kAbsent;
  if (stamp.is_directory()) return "directory";
  if (!stamp.is_file()) return "special";
  return stamp.is_executable() ? "executable" : "file";
}

// As ReadListing would give it, were a directory's nodes on the disk.
std::string ListingOf(absl::Span<const TreeNode> nodes) {
  std::string listing;
  for (const TreeNode& node : nodes.subspan(1)) {
    if (absl::StrContains(node.path, '/')) continue;
    listing.append(node.is_file() ? "f" : "d")
        .append(node.path)
        .push_back('\0');
  }
  return listing;
}

// The same, were every pointer in the directory fetched.
absl::StatusOr<std::string> WithPointersResolved(const std::string& directory) {
  ASSIGN_OR_RETURN(std::string listing, ReadListing(directory));
  if (!absl::StrContains(listing, kPointerSuffix)) return listing;
  std::map<std::string, char> types;
  for (const absl::string_view entry :
       absl::StrSplit(listing, '\0', absl::SkipEmpty())) {
    const absl::string_view name = entry.substr(1);
    const auto pointed = PointedName(name);
    if (const auto pointer =
            pointed ? ReadPointer(JoinPath(directory, name)) : std::nullopt) {
      types.emplace(*pointed, pointer->kind == Output::Kind::kTree ? 'd' : 'f');
    } else {
      types[std::string(name)] = entry.front();
    }
  }
  listing.clear();
  for (const auto& [name, type] : types)
    listing.append(1, type).append(name).push_back('\0');
  return listing;
}

const char* YesOrNo(bool holds) { return holds ? "yes" : "no"; }

}  // namespace

Filler::Filler(const Caller& caller,
               absl::Span<const std::string> declared_outputs)
    : caller_(caller), lazy_(caller.session) {
  for (const std::string& path : declared_outputs)
    output_parents_[NameOf(path)].emplace(ParentOf(path));
}

absl::StatusOr<std::vector<const Answer*>> Filler::Fill(const WatchList& list) {
  const ListingMask mask = MaskOf(list);
  std::vector<const Answer*> answers;
  answers.reserve(list.size());
  known_.reserve(list.size());
  std::vector<Pending> pending;
  for (const Condition& condition : list) {
    // What a listing leaves out differs from list to list.
    const Answer* fresh = nullptr;
    const Answer*& answer =
        condition.kind == Kind::kListing ? fresh : known_[condition];
    if (answer == nullptr) {
      answer = &answers_.emplace_back();
      Examine(condition, mask, answers_.back(), pending);
    }
    answers.push_back(answer);
  }
  RETURN_IF_ERROR(AddContent(std::move(pending)));
  return answers;
}

ListingMask Filler::MaskOf(const WatchList& list) const {
  ListingMask mask;
  for (const Condition& condition : list) {
    if (condition.is_mark())
      mask.marked.insert(caller_.roots.PathFor(condition.name).value_or(""));
    if (condition.kind != Kind::kIgnoredPath) continue;
    for (const std::string& pattern : caller_.settings.ignore) {
      if (caller_.roots.Relocate(pattern) == condition.name)
        mask.patterns.push_back(pattern);
    }
  }
  return mask;
}

std::string Filler::ListingValue(const std::string& directory,
                                 absl::string_view listing,
                                 const ListingMask& mask) const {
  // Resolving costs the square of the depth, so only a likely name leads to it.
  std::optional<std::string> real;
  const auto is_declared = [&](absl::string_view name) {
    const auto found = output_parents_.find(name);
    if (found == output_parents_.end()) return false;
    if (!real) real = RealPath(directory).value_or("");
    return found->second.contains(*real);
  };
  Hasher hasher;
  size_t count = 0;
  for (const absl::string_view entry :
       absl::StrSplit(listing, '\0', absl::SkipEmpty())) {
    const absl::string_view name = entry.substr(1);
    const std::string path = JoinPath(directory, name);
    if (IsOwnName(name) || mask.marked.contains(path) ||
        IsAlwaysIgnored(path, caller_.roots) || is_declared(name) ||
        MatchesAny(path, mask.patterns)) {
      continue;
    }
    hasher.Update({entry.data(), entry.size() + 1});
    ++count;
  }
  return absl::StrCat(count, " names ", hasher.Finish().hash().ToString());
}

std::string Filler::ReplacedValue(const Stamp& stamp,
                                  absl::string_view link_target) const {
  if (stamp.is_symlink())
    return "link to " + caller_.roots.Relocate(link_target);
  return absl::StrCat(stamp.is_file() && stamp.size_bytes == 0 ? "empty " : "",
                      ShapeOf(stamp));
}

std::string Filler::ModifiedValue(const Stamp& stamp) {
  return stamp.is_file() ? absl::StrCat(stamp.modified_nanos) : ShapeOf(stamp);
}

void Filler::Examine(const Condition& condition, const ListingMask& mask,
                     Answer& answer, std::vector<Pending>& pending) {
  switch (condition.kind) {
    case Kind::kProgramPath:
    case Kind::kProgramContent: {
      const std::optional<std::string> found = FindProgram(
          NameOf(condition.name), SearchDirectories(caller_.variables));
      if (!found) {
        answer.value = kAbsent;
        return;
      }
      std::string path = ResolveParent(
          CleanPath(JoinPath(caller_.session.workspace.directory(), *found)));
      if (condition.kind == Kind::kProgramPath) {
        answer.value = caller_.roots.NameFor(path);
        return;
      }
      return ExaminePath(Kind::kContent, std::move(path), mask, answer,
                         pending);
    }
    case Kind::kLocation:
    case Kind::kIgnoredPath:
    case Kind::kIgnoredVariable:
    case Kind::kEmptyInput:
    case Kind::kNetworkAllowed:
      answer.value = SettingValue(condition);
      return;
    case Kind::kVariable:
      answer.variables = caller_.variable_rules.ReadAs(condition.name);
      return;
    case Kind::kDirectory:
      answer.value = caller_.session.workspace.NameFor(".");
      return;
    case Kind::kWholeEnvironment:
      answer.variables = caller_.variable_rules.All();
      return;
    default:
      if (std::optional<std::string> path =
              caller_.roots.PathFor(condition.name)) {
        return ExaminePath(condition.kind, *std::move(path), mask, answer,
                           pending);
      }
      answer.value = "in no environment here";
  }
}

void Filler::ExaminePath(Kind kind, std::string path, const ListingMask& mask,
                         Answer& answer, std::vector<Pending>& pending) {
  const bool follows = kind == Kind::kContent || kind == Kind::kSize ||
                       kind == Kind::kModified || kind == Kind::kListing ||
                       kind == Kind::kWritable;
  const absl::StatusOr<Stamp> examined =
      StampOf(path, follows ? Links::kFollow : Links::kKeep);
  // What may not be examined can't be opened either.
  Stamp& stamp = answer.stamp = examined.value_or(Stamp());
  const std::string target =
      stamp.is_symlink() ? ReadLink(path).value_or("") : "";
  if (kind == Kind::kAbsentOrDone || kind == Kind::kAbsentOrFilled) return;
  std::vector<TreeNode> lazy;
  if (!stamp.exists() && !caller_.roots.IsInstalled(path)) {
    // If its tree is gone, it counts as absent. That misses, and the run says
    // why.
    lazy = lazy_.See(path).value_or(std::vector<TreeNode>());
    if (!lazy.empty()) stamp = LazyFile(path, lazy.front()).stamp;
  }
  if (kind == Kind::kLink) {
    answer.value = stamp.is_symlink() ? ReplacedValue(stamp, target)
                   : stamp.exists()   ? "no link"
                                      : kAbsent;
  } else if (!follows) {
    answer.value = ReplacedValue(stamp, target);
  } else if (kind == Kind::kWritable) {
    answer.value = YesOrNo(!lazy.empty() || access(path.c_str(), W_OK) == 0);
  } else if (kind == Kind::kModified) {
    answer.value = ModifiedValue(stamp);
  } else if (kind == Kind::kListing && stamp.is_directory()) {
    const absl::StatusOr<std::string> listing =
        lazy.empty() ? WithPointersResolved(path) : ListingOf(lazy);
    // No run is recorded with the second.
    answer.value =
        listing.ok() ? ListingValue(path, *listing, mask) : "unlistable";
  } else if (!stamp.is_file() || kind == Kind::kListing ||
             IsWithin(path, "/proc")) {
    answer.value = ShapeOf(stamp);
  } else if (kind == Kind::kSize) {
    answer.value =
        absl::StrCat(ShapeOf(stamp), " of ", stamp.size_bytes, " bytes");
  } else {
    pending.push_back({&answer, lazy.empty()
                                    ? LocalFile{std::move(path), stamp}
                                    : LazyFile(std::move(path), lazy.front())});
  }
}

std::string Filler::SettingValue(const Condition& condition) const {
  const RunSettings& settings = caller_.settings;
  switch (condition.kind) {
    case Kind::kLocation:
      for (const Roots::Root& root : caller_.roots.all()) {
        if (root.token == condition.name)
          return absl::StrJoin(root.spellings, " or ");
      }
      return kAbsent;
    case Kind::kIgnoredPath:
      return YesOrNo(!MaskOf({condition}).patterns.empty());
    case Kind::kIgnoredVariable:
      return YesOrNo(caller_.variable_rules.IsIgnoredByUser(condition.name));
    case Kind::kEmptyInput:
      return caller_.standard_input == StandardInput::kEmpty ? "empty"
                                                             : kPipedInput;
    default:
      return YesOrNo(settings.allow_network);
  }
}

absl::Status Filler::AddContent(std::vector<Pending> pending) {
  std::vector<LocalFile> identified;
  identified.reserve(pending.size());
  for (Pending& item : pending) identified.push_back(std::move(item.file));
  caller_.session.digests.Identify(absl::MakeSpan(identified));

  std::vector<Answer*> readable;
  std::vector<const LocalFile*> files;
  std::vector<const LocalFile*> installed;
  for (size_t i = 0; i < pending.size(); ++i) {
    Answer& answer = *pending[i].answer;
    answer.stamp = identified[i].stamp;
    if (absl::IsPermissionDenied(identified[i].status)) {
      answer.value =
          absl::StrCat("unreadable, of ", answer.stamp.size_bytes, " bytes");
      continue;
    }
    RETURN_IF_ERROR(identified[i].status);
    answer.file = &files_.emplace_back(std::move(identified[i]));
    readable.push_back(&answer);
    files.push_back(answer.file);
    if (caller_.roots.InEnvironment(answer.file->path))
      installed.push_back(answer.file);
  }
  ASSIGN_OR_RETURN(auto variables, caller_.variable_rules.NamedBy(files));
  ASSIGN_OR_RETURN(const std::vector<Digest> relocated,
                   RelocatedDigests(caller_.session, caller_.roots, installed));
  for (size_t i = 0, next = 0; i < readable.size(); ++i) {
    const LocalFile& file = *files[i];
    const bool is_installed =
        next < installed.size() && installed[next] == &file;
    const std::optional<std::string> system = caller_.settings.system_by_release
                                                  ? AsPartOfRelease(file.path)
                                                  : std::nullopt;
    readable[i]->variables = std::move(variables[i]);
    readable[i]->value =
        DescribeContent(file.stamp.is_executable() ? Output::Kind::kExecutable
                                                   : Output::Kind::kFile,
                        is_installed ? relocated[next++] : file.digest);
    if (system) readable[i]->value = "the release's " + *system;
  }
  return absl::OkStatus();
}

}  // namespace hasrun
