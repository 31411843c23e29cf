#ifndef HASRUN_CLIENT_SRC_OBSERVE_FILLER_H_
#define HASRUN_CLIENT_SRC_OBSERVE_FILLER_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "client/src/observe/roots.h"
#include "client/src/observe/variable_rules.h"
#include "client/src/observe/watch_list.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/step/declared_keying.h"

namespace hasrun {

// Who asks, and from where.
struct Caller {
  Session& session;
  const RunSettings& settings;
  const Variables& variables;
  const Roots& roots;
  VariableRules& variable_rules;
  StandardInput standard_input;
};

// What a condition comes to for a caller.
struct Answer {
  std::string value;
  // Of what the condition's path leads to, if it has one.
  Stamp stamp;
  // For content that was read: the file, and the variables that it mentions.
  const LocalFile* file = nullptr;
  VariableRules::Names variables;
};

// The names of paths that listings leave out, and the patterns likewise.
struct ListingMask {
  absl::flat_hash_set<std::string> marked;
  std::vector<std::string> patterns;
};

// Fills in watch lists from the caller's own files, as they are when first
// asked about. A list is someone else's data: only regular files are ever
// opened.
class Filler {
 public:
  // `declared_outputs` count as absent.
  Filler(const Caller& caller, absl::Span<const std::string> declared_outputs);

  // One for each condition, valid as long as the filler. Fails only if a file
  // changes meanwhile, or on cancellation.
  absl::StatusOr<std::vector<const Answer*>> Fill(const WatchList& list);

  ListingMask MaskOf(const WatchList& list) const;
  // The value of a kListing, from what ReadListing gave for `directory`.
  std::string ListingValue(const std::string& directory,
                           absl::string_view listing,
                           const ListingMask& mask) const;
  // The values of a kReplaced and a kModified.
  std::string ReplacedValue(const Stamp& stamp,
                            absl::string_view link_target) const;
  static std::string ModifiedValue(const Stamp& stamp);

 private:
  // A file whose digest an answer is waiting for.
  struct Pending {
    Answer* answer;
    LocalFile file;
  };

  void Examine(const Condition& condition, const ListingMask& mask,
               Answer& answer, std::vector<Pending>& pending);
  void ExaminePath(Condition::Kind kind, std::string path,
                   const ListingMask& mask, Answer& answer,
                   std::vector<Pending>& pending);
  std::string SettingValue(const Condition& condition) const;
  absl::Status AddContent(std::vector<Pending> pending);

  const Caller& caller_;
  // By the last name of a declared output, the directories that hold one.
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>>
      output_parents_;
  LazyFiles lazy_;
  absl::flat_hash_map<Condition, const Answer*> known_;
  std::deque<Answer> answers_;
  std::deque<LocalFile> files_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_FILLER_H_
