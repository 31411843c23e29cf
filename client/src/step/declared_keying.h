#ifndef HASRUN_CLIENT_SRC_STEP_DECLARED_KEYING_H_
#define HASRUN_CLIENT_SRC_STEP_DECLARED_KEYING_H_

#include <vector>

#include "client/src/step/keying.h"

namespace hasrun {

// A step that is given an empty standard input may have read it unnoticed.
enum class StandardInput { kUnreadOrDeclared, kEmpty };

// How a recipe would state the first, where another says "empty".
inline constexpr char kPipedInput[] = "a pipe or file";

// Trusts the declaration. The recipe gains at most two fields: that standard
// input was empty, and where the workspace is if the result says so.
class DeclaredKeying : public Keying {
 public:
  DeclaredKeying(Session& session, StandardInput standard_input)
      : session_(session), standard_input_(standard_input) {}

  absl::StatusOr<std::optional<Match>> Find(
      const Declaration& declaration) override;
  std::vector<Fingerprint> Fingerprints() const override {
    return fingerprints_;
  }
  absl::StatusOr<bool> MayHaveArrived() override;
  absl::StatusOr<Recipe> Counterpart(const Declaration& declaration,
                                     const Entry& entry, const Recipe& theirs,
                                     const BlobMap& at_hand) override;
  void AddNeedles(TextSearch& search) override;
  absl::StatusOr<Recipe> Conclude(const Declaration& declaration,
                                  Capture& capture) override;

 private:
  Recipe Variant(Recipe recipe, bool empty_input, bool located) const;

  Session& session_;
  const StandardInput standard_input_;
  std::vector<Fingerprint> fingerprints_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_DECLARED_KEYING_H_
