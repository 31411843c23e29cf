#include "client/src/observe/recording.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "client/src/base/text_sketch.h"
#include "client/src/observe/naming.h"
#include "client/src/observe/watched_file.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;

// Larger files that aren't text are data, and hold no paths to speak of.
constexpr uint64_t kLargestSearchedBinaryBytes = 16 * limits::kMiB;

// Reading it by setting it would race with other threads.
mode_t CurrentUmask() {
  const std::string status =
      ReadFile("/proc/self/status", limits::kMiB).value_or("");
  const size_t at = status.find("Umask:");
  return at == std::string::npos ? 022
                                 : std::strtoul(&status[at + 6], nullptr, 8);
}

void SearchFile(Session& session, const Need& need, TextSearch& search) {
  TextSearch::Stream stream(search);
  bool first = true;
  ForEachChunkOf(session, {need.subject, need.seen},
                 [&](absl::string_view chunk) {
                   if (std::exchange(first, false) &&
                       need.seen.size_bytes > kLargestSearchedBinaryBytes &&
                       !LooksLikeText(chunk)) {
                     return false;
                   }
                   stream.Feed(chunk);
                   return true;
                 })
      .IgnoreError();
}

SpelledOut FindSpelledOut(const Caller& caller, absl::Span<const Need> needs,
                          absl::Span<const std::string> texts) {
  const std::set<std::string> paths = PathsInQuestion(needs, caller.roots);
  if (paths.empty()) return {};
  TextSearch in_text;
  TextSearch in_variables;
  for (const std::string& path : paths) {
    in_text.Add(path, TextSearch::Match::kAsPath);
    in_variables.Add(path, TextSearch::Match::kAsPath);
  }
  for (const std::string& text : texts) in_text.Search(text);
  std::set<absl::string_view> searched;
  for (const Need& need : needs) {
    // An environment's files are compared with their paths replaced.
    if (need.kind == Kind::kContent && need.seen.is_file() &&
        (!IsSystemPath(need.subject) || IsWithin(need.subject, "/etc") ||
         caller.roots.InWorkspace(need.subject)) &&
        !caller.roots.InEnvironment(need.subject) &&
        searched.insert(need.subject).second) {
      SearchFile(caller.session, need, in_text);
    }
  }
  for (const auto& [name, value] : caller.variables) {
    if (name != "OLDPWD" && name != "_") in_variables.Search(value);
  }
  SpelledOut spelled_out;
  for (const std::string& path : paths) {
    if (in_text.Found(path)) spelled_out.in_text.insert(path);
    if (in_variables.Found(path)) spelled_out.in_variables.insert(path);
  }
  return spelled_out;
}

bool IsAsSeen(const Need& need, const Stamp& now, const Roots& roots) {
  const Stamp& seen = need.seen;
  if (seen.is_file() || seen.is_symlink()) {
    // Package managers hard-link installed files, and never rewrite one in
    // place.

    return need.restamped || roots.IsInstalled(need.subject)
               ? now.DiffersAtMostInChangeTime(seen)
               : now == seen;
  }
  return now.IsSameFile(seen) && (now.mode & S_IFMT) == (seen.mode & S_IFMT);
}

}  // namespace

Circumstances CircumstancesOf(const Caller& caller,
                              std::vector<std::string> declared_outputs) {
  const Workspace& workspace = caller.session.workspace;
  Circumstances circumstances{caller.roots, std::move(declared_outputs),
                              caller.settings.ignore};
  if (const auto own = RealPath(caller.session.local_directory))
    circumstances.left_out.push_back(*own);
  for (const std::string& directory : SearchDirectories(caller.variables)) {
    if (directory.starts_with('/'))
      circumstances.search_directories.push_back(CleanPath(directory));
  }
  circumstances.temporary_directories = {"/tmp", "/var/tmp", "/dev/shm"};
  for (const char* name : {"TMPDIR", "TMP", "TEMP"}) {
    const std::string directory = GetVariable(caller.variables, name);
    if (!directory.starts_with('/')) continue;
    circumstances.temporary_directories.push_back(CleanPath(directory));
    circumstances.temporary_directories.push_back(
        RealPath(directory).value_or(directory));
  }
  for (absl::string_view above = workspace.directory();
       above != workspace.root(); above = ParentOf(above)) {
    if (ReadLink(std::string(above)).ok())
      circumstances.links_entered.emplace_back(above);
  }
  circumstances.allow_network = caller.settings.allow_network;
  circumstances.umask = CurrentUmask();
  circumstances.stamp_now = [](const std::string& path) {
    return StampOf(path, Links::kKeep).value_or(Stamp());
  };
  circumstances.real_path_now = RealPath;
  return circumstances;
}

absl::StatusOr<FilledList> Recording::Fill(
    absl::Span<const Need> needs, const WatchList& more,
    absl::Span<const std::string> texts) {
  const std::vector<NamedNeed> named =
      NameNeeds(needs, caller_.roots, FindSpelledOut(caller_, needs, texts));
  FilledList filled;
  for (const NamedNeed& item : named) filled.list.push_back(item.condition);
  for (const Condition& condition : more) {
    if (std::count(filled.list.begin(), filled.list.end(), condition) == 0)
      filled.list.push_back(condition);
  }
  if (filled.list.size() > kMostConditions) {
    return FailedPrecondition(
        "what the command looked at takes more than ", kMostConditions,
        " conditions; declare its inputs with -i, and use --no-observe");
  }
  ASSIGN_OR_RETURN(filled.answers, filler_.Fill(filled.list));

  const ListingMask mask = filler_.MaskOf(filled.list);
  for (size_t i = 0; i < named.size(); ++i) {
    const Need* need = named[i].need;
    if (need == nullptr) continue;
    const Condition& condition = filled.list[i];
    if (const Answer* before = AnswerFromTrace(*need, condition, mask)) {
      filled.answers[i] = before;
      continue;
    }
    const Answer& now = *filled.answers[i];
    const bool same =
        need->kind == Kind::kListing
            ? now.value ==
                  filler_.ListingValue(*caller_.roots.PathFor(condition.name),
                                       need->detail, mask)
            : IsAsSeen(*need, now.stamp, caller_.roots);
    if (!same) {
      return absl::AbortedError(
          absl::StrCat(Quote(absl::StripPrefix(condition.name, "./")),
                       " changed during the run"));
    }
  }
  return filled;
}

const Answer* Recording::AnswerFromTrace(const Need& need,
                                         const Condition& condition,
                                         const ListingMask& mask) {
  const std::string path = caller_.roots.PathFor(condition.name).value_or("");
  if (!mask.marked.contains(path)) return nullptr;
  Answer& answer = from_trace_.emplace_back(Answer{"", need.seen});
  if (need.kind == Kind::kListing) {
    answer.value = filler_.ListingValue(path, need.detail, mask);
  } else if (need.kind == Kind::kModified) {
    answer.value = Filler::ModifiedValue(need.seen);
  } else if (need.kind == Kind::kReplaced || need.kind == Kind::kAbsent) {
    answer.value = filler_.ReplacedValue(need.seen, need.detail);
  } else if (!condition.is_mark()) {
    return nullptr;
  }
  return &answer;
}

}  // namespace hasrun
