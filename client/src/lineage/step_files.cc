#include "client/src/lineage/step_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/src/observe/roots.h"
#include "client/src/staging/download.h"
#include "client/src/staging/prefetch.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"
#include "hasrun/recipe.h"

namespace hasrun {
namespace {

// A step with a directory needs a call of its own.
constexpr size_t kMostInFlight = 16;

class FileList {
 public:
  void Add(absl::string_view name, const Digest& digest, bool is_tree,
           bool incidental = false) {
    if (digest.empty() || !names_.emplace(name).second) return;
    files_.push_back({std::string(name), digest.hash(), incidental});
    if (is_tree) trees_.emplace_back(name);
  }

  // Only the entry's keys tell what its directories held.
  absl::StatusOr<std::vector<StepFile>> Finish(Session& session,
                                               const Entry& entry,
                                               EntryKey::Role role) && {
    if (trees_.empty()) return std::move(files_);
    ASSIGN_OR_RETURN(const std::vector<Hash> keys,
                     ListKeys(session.connection(), entry.fingerprint(), role));
    absl::flat_hash_set<Hash> known;
    for (const StepFile& file : files_) known.insert(file.sha256);
    const std::string name = "a file in " + absl::StrJoin(trees_, " or ");
    for (const Hash& key : keys) {
      if (!known.contains(key)) files_.push_back({name, key, true});
    }
    return std::move(files_);
  }

 private:
  std::vector<StepFile> files_;
  absl::flat_hash_set<std::string> names_;
  std::vector<std::string> trees_;
};

// Reads the values that DescribeContent writes.
void AddInput(const Recipe::Field& field, FileList& list) {
  const std::vector<absl::string_view> words = absl::StrSplit(field.value, ' ');
  if (words.size() < 2) return;
  const absl::StatusOr<Digest> digest = Digest::Parse(words[1]);
  if (!digest.ok()) return;
  absl::string_view name = field.name;
  if (field.kind == "stdin") name = "standard input";
  if (field.kind == "file") {
    if (absl::StartsWith(name, "$") || IsSystemPath(name)) return;
    absl::ConsumePrefix(&name, "./");
  }
  const bool data =
      field.kind == "input" || field.kind == "file" || field.kind == "stdin";
  list.Add(name, *digest, words[0] == "tree", !data);
}

absl::StatusOr<std::vector<StepFile>> ReadInputs(Session& session,
                                                 const Entry& entry,
                                                 const BlobMap& at_hand) {
  ASSIGN_OR_RETURN(
      const std::string bytes,
      FetchBytes(session, entry.recipe, at_hand, limits::kRecipeBytes));
  ASSIGN_OR_RETURN(const Recipe recipe, Recipe::Decode(bytes));
  FileList list;
  // What the user declared comes first.
  for (const bool declared : {true, false}) {
    for (const Recipe::Field& field : recipe.fields()) {
      if ((field.kind == "input") == declared && field.kind != "put") {
        AddInput(field, list);
      }
    }
  }
  return std::move(list).Finish(session, entry, EntryKey::Role::kUsed);
}

}  // namespace

absl::StatusOr<std::vector<std::vector<StepFile>>> InputsOf(
    Session& session, absl::Span<const Entry* const> entries) {
  std::vector<Digest> recipes;
  for (const Entry* entry : entries) recipes.push_back(entry->recipe);
  std::vector<std::vector<StepFile>> lists(entries.size());
  BlobMap at_hand;
  RETURN_IF_ERROR(Prefetch(session, recipes, at_hand));
  RETURN_IF_ERROR(ParallelFor(entries.size(), kMostInFlight, [&](size_t i) {
    ASSIGN_OR_RETURN(lists[i], ReadInputs(session, *entries[i], at_hand));
    return absl::OkStatus();
  }));
  return lists;
}

absl::StatusOr<std::vector<std::vector<StepFile>>> OutputsOf(
    Session& session, absl::Span<const Entry* const> entries) {
  std::vector<std::vector<StepFile>> lists(entries.size());
  RETURN_IF_ERROR(ParallelFor(entries.size(), kMostInFlight, [&](size_t i) {
    const Entry* entry = entries[i];
    FileList list;
    for (const Output& output : entry->outputs) {
      list.Add(output.name, output.digest, output.kind == Output::Kind::kTree);
    }
    list.Add("standard output", entry->standard_output, false, true);
    ASSIGN_OR_RETURN(lists[i], std::move(list).Finish(session, *entry,
                                                      EntryKey::Role::kMade));
    return absl::OkStatus();
  }));
  return lists;
}

}  // namespace hasrun
