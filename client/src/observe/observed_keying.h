#ifndef HASRUN_CLIENT_SRC_OBSERVE_OBSERVED_KEYING_H_
#define HASRUN_CLIENT_SRC_OBSERVE_OBSERVED_KEYING_H_

#include <optional>
#include <string>
#include <vector>

#include "client/src/observe/filler.h"
#include "client/src/observe/progress_sharer.h"
#include "client/src/observe/rules.h"
#include "client/src/step/keying.h"

namespace hasrun {

// Keys a step by what it is seen to do. The declared recipe leads to watch
// lists, and a list, filled in, completes it.
class ObservedKeying : public Keying {
 public:
  struct Subject {
    const RunSettings& settings;
    // What the step gets.
    const Variables& variables;
    absl::Span<const std::string> declared_variables;
    // The first may be a program's name or path.
    absl::Span<const std::string> arguments;
    StandardInput standard_input = StandardInput::kUnreadOrDeclared;
    // Set, to its roots, for a host that reports what a step does. It tells
    // which variables are read, so none is guessed from the step's files.
    const Roots* reported_from = nullptr;
  };

  // All that `subject` refers to must outlive this.
  ObservedKeying(Session& session, const Subject& subject);

  // Adds what is known before the step runs, so that an unobserved entry never
  // serves this caller. An error says why the step can't be cached.
  absl::Status AddUpFront(Recipe& recipe);

  // While the step runs.
  void Record(std::vector<Access> accesses);
  // For what a host reports that is no access.
  void AddCondition(Condition condition);
  void SetArguments(absl::Span<const std::string> arguments) {
    subject_.arguments = arguments;
  }
  const Caller& caller() const { return caller_; }
  absl::Status CheckAllSeen() const { return hasrun::CheckAllSeen(accesses_); }

  absl::StatusOr<std::optional<Match>> Find(
      const Declaration& declaration) override;
  std::vector<Fingerprint> Fingerprints() const override {
    return fingerprints_;
  }
  absl::StatusOr<bool> MayHaveArrived() override;
  std::vector<const Recipe*> Guesses() const override;
  std::string Obstacle() const override { return obstacle_; }
  absl::StatusOr<Recipe> Counterpart(const Declaration& declaration,
                                     const Entry& entry, const Recipe& theirs,
                                     const BlobMap& at_hand) override;
  void ShareProgress(const Declaration& declaration,
                     const std::function<void(std::string)>& share) override;
  std::optional<std::string> FirstDifference(
      absl::string_view progress) override {
    return FindFirstDifference(caller_, progress);
  }
  void AddNeedles(TextSearch& search) override;
  absl::StatusOr<Recipe> Conclude(const Declaration& declaration,
                                  Capture& capture) override;

 private:
  // The conditions that follow from what the result holds, and from the caller.
  WatchList ConditionsOfResult(const Findings& findings,
                               const TextSearch& search) const;

  Subject subject_;
  const Roots roots_;
  VariableRules variable_rules_;
  const Caller caller_;
  VariableRules::Names up_front_;
  // From the last Find.
  std::optional<Filler> filler_;
  Fingerprint declared_;
  std::vector<Hash> lists_;
  std::vector<Fingerprint> fingerprints_;
  std::vector<Fingerprint> missed_;
  std::vector<Recipe> guesses_;
  std::string obstacle_;
  std::vector<Access> accesses_;
  WatchList reported_;
  std::optional<ProgressSharer> sharer_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_OBSERVED_KEYING_H_
