#ifndef HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_RULES_H_
#define HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_RULES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/observe/roots.h"
#include "client/src/observe/variable_search.h"
#include "client/src/staging/session.h"
#include "hasrun/recipe.h"

namespace hasrun {

// Decides which of a caller's variables enter a recipe. No system call shows
// which a program reads, so one counts if the step's files mention its name.
// Each caller searches for its own names, which also catches a variable that
// the entry's maker didn't have.
class VariableRules {
 public:
  using Names = std::set<std::string>;
  // Unless a host reports them: then no file's mention counts.
  enum class Reads { kGuessed, kReported };

  // Whether reading a variable counts, in the user's `own` code or a library.
  static bool Counts(absl::string_view name, bool own);

  // The arguments must outlive it.
  VariableRules(Session& session, const Variables& variables,
                const Roots& roots, const RunSettings& settings,
                Reads reads = Reads::kGuessed);

  // Those that count whatever the step opens: `declared`, the locale, library
  // paths, the project's own, and those named in `arguments`.
  Names NamedUpFront(absl::Span<const std::string> declared,
                     absl::Span<const std::string> arguments) const;

  // Those that each file mentions. The answers are remembered by digest.
  absl::StatusOr<std::vector<Names>> NamedBy(
      absl::Span<const LocalFile* const> files);

  // Those that the kVariable with this name stands for.
  Names ReadAs(const std::string& name) const;

  // All that a step which reads its whole environment depends on.
  Names All() const;

  bool IsIgnoredByUser(const std::string& name) const;

  // Adds those that the user doesn't ignore, by a digest of the relocated
  // value.
  absl::Status AddTo(const Names& names, Recipe& recipe) const;

 private:
  bool IsOwn(const LocalFile& file) const;
  absl::StatusOr<Names> SearchFile(const LocalFile& file) const;

  Session& session_;
  const Variables& variables_;
  const Roots& roots_;
  const RunSettings& settings_;
  const Reads reads_;
  const VariableSearch in_own_;
  const VariableSearch in_others_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_VARIABLE_RULES_H_
