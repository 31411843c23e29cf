#include "client/src/observe/observed_keying.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/base/system_release.h"
#include "client/src/observe/list_walk.h"
#include "client/src/observe/recording.h"
#include "client/src/observe/undeclared_outputs.h"
#include "client/src/staging/damage.h"
#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"

namespace hasrun {
namespace {

using Kind = Condition::Kind;

// Changes whenever the rules come to see more, so that older entries, which may
// have missed it, serve nobody.
constexpr char kRulesVersion[] = "1";
// The first lists of a walk are the likeliest to explain a miss.
constexpr size_t kMostGuesses = 3;

std::vector<Fingerprint> FingerprintsOf(
    const std::vector<Candidate>& candidates) {
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(candidates.size());
  for (const Candidate& candidate : candidates)
    fingerprints.push_back(candidate.fingerprint);
  return fingerprints;
}

// A result that holds this has most likely listed the whole environment.
std::string EnvironmentNeedle(const Variables& variables) {
  const std::string path = GetVariable(variables, "PATH");
  return path.find(':') == std::string::npos ? "PATH=" + path : path;
}

}  // namespace

ObservedKeying::ObservedKeying(Session& session, const Subject& subject)
    : subject_(subject),
      roots_(subject.reported_from != nullptr
                 ? *subject.reported_from
                 : Roots::Find(session.workspace, subject.variables,
                               subject.arguments.empty()
                                   ? ""
                                   : subject.arguments.front())),
      variable_rules_(session, subject.variables, roots_, subject.settings,
                      subject.reported_from != nullptr
                          ? VariableRules::Reads::kReported
                          : VariableRules::Reads::kGuessed),
      caller_{session, subject.settings, subject.variables,
              roots_,  variable_rules_,  subject.standard_input} {}

absl::Status ObservedKeying::AddUpFront(Recipe& recipe) {
  recipe.Add("observed", "", kRulesVersion);
  if (subject_.settings.system_by_release)
    recipe.Add("system", "", ReleaseId());
  up_front_ = variable_rules_.NamedUpFront(subject_.declared_variables,
                                           subject_.arguments);
  return variable_rules_.AddTo(up_front_, recipe);
}

void ObservedKeying::AddCondition(Condition condition) {
  if (std::count(reported_.begin(), reported_.end(), condition) == 0)
    reported_.push_back(std::move(condition));
}

void ObservedKeying::Record(std::vector<Access> accesses) {
  if (sharer_) sharer_->Add(accesses);
  accesses_.insert(accesses_.end(), std::make_move_iterator(accesses.begin()),
                   std::make_move_iterator(accesses.end()));
}

absl::StatusOr<std::optional<Match>> ObservedKeying::Find(
    const Declaration& declaration) {
  Session& session = caller_.session;
  Filler& filler = filler_.emplace(caller_, PathsOf(declaration.outputs));
  declared_ = declaration.recipe.fingerprint();
  lists_.clear();
  fingerprints_.clear();
  missed_.clear();
  guesses_.clear();
  obstacle_.clear();
  std::optional<Match> match;
  const absl::Status walked = WalkLists(
      caller_, filler, declaration.recipe,
      [&](std::vector<Candidate>& candidates) -> absl::StatusOr<bool> {
        const std::vector<Fingerprint> asked = FingerprintsOf(candidates);
        fingerprints_.insert(fingerprints_.end(), asked.begin(), asked.end());
        if (match) return false;
        ASSIGN_OR_RETURN(auto hits,
                         session.LookupToRestore(asked, declaration.peek));
        for (size_t i = 0; i < hits.size(); ++i) {
          if (!hits[i]) {
            missed_.push_back(asked[i]);
            continue;
          }
          const Entry entry = hits[i]->entry;
          auto placed = PlaceUndeclared(session, *std::move(hits[i]),
                                        candidates[i].filled, declaration);
          if (absl::IsDataLoss(placed.status()))
            ReportDamagedEntry(session, entry);
          if (!placed.ok()) {
            obstacle_ = std::string(placed.status().message());
            continue;
          }
          RememberList(session, declaration.recipe, candidates[i].bytes);
          match = *std::move(placed);
          return !declaration.exhaustive;
        }
        for (Candidate& candidate : candidates) {
          lists_.push_back(Hash::Of(candidate.bytes));
          if (guesses_.size() < kMostGuesses)
            guesses_.push_back(std::move(candidate.recipe));
        }
        return false;
      });
  // A file that is being written is a miss, and no failure of the cache.
  if (!absl::IsAborted(walked) || declaration.exhaustive)
    RETURN_IF_ERROR(walked);
  return match;
}

// A new entry has either a list that Find filled in, or another.
absl::StatusOr<bool> ObservedKeying::MayHaveArrived() {
  Session& session = caller_.session;
  bool has_list = false;
  bool has_entry = false;
  const size_t questions = missed_.empty() ? 1 : 2;
  RETURN_IF_ERROR(ParallelFor(questions, questions, [&](size_t question) {
    if (question == 0) {
      ASSIGN_OR_RETURN(
          const std::vector<FoundList> lists,
          FindWatchLists(session.connection(), {declared_}, lists_, 1));
      has_list = !lists.empty();
    } else {
      ASSIGN_OR_RETURN(has_entry, IsAnyStored(session, missed_));
    }
    return absl::OkStatus();
  }));
  return has_list || has_entry;
}

std::vector<const Recipe*> ObservedKeying::Guesses() const {
  std::vector<const Recipe*> guesses;
  guesses.reserve(guesses_.size());
  for (const Recipe& guess : guesses_) guesses.push_back(&guess);
  return guesses;
}

absl::StatusOr<Recipe> ObservedKeying::Counterpart(
    const Declaration& declaration, const Entry& entry, const Recipe& theirs,
    const BlobMap& at_hand) {
  if (entry.watch_list.empty()) {
    // Only what both ways of keying have can be compared.
    Recipe ours = declaration.recipe;
    for (const Recipe::Field& field : theirs.fields()) {
      if (field.kind == "program" || field.kind == "stdin")
        ours.Add(field.kind, field.name, field.value);
    }
    return ours;
  }
  ASSIGN_OR_RETURN(const std::string bytes,
                   FetchBytes(caller_.session, entry.watch_list, at_hand,
                              limits::kRecipeBytes));
  FilledList filled;
  ASSIGN_OR_RETURN(filled.list, DecodeWatchList(bytes));
  if (!filler_) filler_.emplace(caller_, PathsOf(declaration.outputs));
  ASSIGN_OR_RETURN(filled.answers, filler_->Fill(filled.list));
  return filled.ToRecipe(declaration.recipe, variable_rules_);
}

void ObservedKeying::ShareProgress(
    const Declaration& declaration,
    const std::function<void(std::string)>& share) {
  sharer_.reset();
  if (share) sharer_.emplace(caller_, PathsOf(declaration.outputs), share);
}

void ObservedKeying::AddNeedles(TextSearch& search) {
  for (const Roots::Root& root : roots_.all()) {
    for (const std::string& spelling : root.spellings) {
      if (spelling != "/") search.Add(spelling, TextSearch::Match::kAsPath);
    }
  }
  search.Add(EnvironmentNeedle(subject_.variables),
             TextSearch::Match::kAnywhere);
  absl::flat_hash_set<absl::string_view> directories;
  for (const Access& access : accesses_) {
    const absl::string_view directory = ParentOf(access.real);
    if (access.op == Access::Op::kExecute && access.before.exists() &&
        !IsSystemPath(directory) &&
        roots_.HolderOf(directory).root == nullptr &&
        directories.insert(directory).second) {
      search.Add(std::string(directory), TextSearch::Match::kAnywhere);
    }
  }
}

absl::StatusOr<Recipe> ObservedKeying::Conclude(const Declaration& declaration,
                                                Capture& capture) {
  std::sort(
      accesses_.begin(), accesses_.end(),
      [](const Access& a, const Access& b) { return a.sequence < b.sequence; });
  const std::vector<std::string> declared_outputs =
      PathsOf(declaration.outputs);
  ASSIGN_OR_RETURN(
      const Findings findings,
      ApplyRules(accesses_, CircumstancesOf(caller_, declared_outputs)));
  RETURN_IF_ERROR(
      CaptureUndeclared(caller_.session, findings.outputs, capture));

  Recording recording(caller_, declared_outputs);
  ASSIGN_OR_RETURN(
      FilledList filled,
      recording.Fill(findings.needs,
                     ConditionsOfResult(findings, capture.search()),
                     subject_.arguments));
  VariableRules::Names mentioned = filled.Variables();
  mentioned.insert(up_front_.begin(), up_front_.end());
  // The result may serve only those who ignore the same.
  const Answer ignored{"yes"};
  for (const std::string& name : mentioned) {
    if (!variable_rules_.IsIgnoredByUser(name)) continue;
    filled.list.push_back({Kind::kIgnoredVariable, name});
    filled.answers.push_back(&ignored);
  }

  for (const Hash& key :
       filled.Keys(declaration.recipe.fingerprint(), variable_rules_)) {
    capture.AddKey(EntryKey::Role::kWatch, key);
  }
  for (const Answer* answer : filled.answers) {
    const LocalFile* file = answer->file;
    if (file != nullptr && !roots_.IsInstalled(file->path)) {
      capture.AddContentKeys(EntryKey::Role::kUsed, {file->digest});
    }
  }
  std::string bytes = EncodeWatchList(filled.list);
  RememberList(caller_.session, declaration.recipe, bytes);
  capture.AddWatchList(std::move(bytes));
  return filled.ToRecipe(declaration.recipe, variable_rules_);
}

WatchList ObservedKeying::ConditionsOfResult(const Findings& findings,
                                             const TextSearch& search) const {
  WatchList conditions = reported_;
  for (const Roots::Root& root : roots_.all()) {
    if (std::any_of(root.spellings.begin(), root.spellings.end(),
                    [&](const std::string& spelling) {
                      return search.Found(spelling);
                    })) {
      conditions.push_back({Kind::kLocation, root.token});
      if (subject_.reported_from != nullptr)
        conditions.push_back({Kind::kDirectory});
    }
  }
  for (const auto& [name, directory] : findings.program_directories) {
    if (search.Found(directory))
      conditions.push_back({Kind::kProgramPath, name});
  }
  if (search.Found(EnvironmentNeedle(subject_.variables)))
    conditions.push_back({Kind::kWholeEnvironment});
  if (subject_.standard_input == StandardInput::kEmpty)
    conditions.push_back({Kind::kEmptyInput});
  return conditions;
}

}  // namespace hasrun
