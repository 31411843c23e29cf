#include "client/src/step/declared_keying.h"

#include <utility>

#include "common/status.h"

namespace hasrun {

absl::StatusOr<std::optional<Match>> DeclaredKeying::Find(
    const Declaration& declaration) {
  fingerprints_.clear();
  for (const bool empty_input : {true, false}) {
    if (empty_input && standard_input_ != StandardInput::kEmpty) continue;
    for (const bool located : {false, true}) {
      fingerprints_.push_back(
          Variant(declaration.recipe, empty_input, located).fingerprint());
    }
  }
  ASSIGN_OR_RETURN(auto hits,
                   session_.LookupToRestore(fingerprints_, declaration.peek));
  for (std::optional<Hit>& hit : hits) {
    if (hit) return Match{*std::move(hit)};
  }
  return std::nullopt;
}

absl::StatusOr<bool> DeclaredKeying::MayHaveArrived() {
  return IsAnyStored(session_, fingerprints_);
}

absl::StatusOr<Recipe> DeclaredKeying::Counterpart(
    const Declaration& declaration, const Entry& /*entry*/,
    const Recipe& theirs, const BlobMap& /*at_hand*/) {
  bool empty_input = false;
  bool located = false;
  for (const Recipe::Field& field : theirs.fields()) {
    empty_input |= field.kind == "stdin" && field.value == "empty";
    located |= field.kind == "location";
  }
  Recipe ours =
      Variant(declaration.recipe,
              empty_input && standard_input_ == StandardInput::kEmpty, located);
  if (empty_input && standard_input_ != StandardInput::kEmpty)
    ours.Add("stdin", "", kPipedInput);
  return ours;
}

void DeclaredKeying::AddNeedles(TextSearch& search) {
  for (const std::string& spelling : session_.workspace.Spellings()) {
    search.Add(spelling, TextSearch::Match::kAsPath);
  }
}

absl::StatusOr<Recipe> DeclaredKeying::Conclude(const Declaration& declaration,
                                                Capture& capture) {
  bool located = false;
  for (const std::string& spelling : session_.workspace.Spellings()) {
    located |= capture.search().Found(spelling);
  }
  return Variant(declaration.recipe, standard_input_ == StandardInput::kEmpty,
                 located);
}

Recipe DeclaredKeying::Variant(Recipe recipe, bool empty_input,
                               bool located) const {
  if (empty_input) recipe.Add("stdin", "", "empty");
  if (located) {
    for (const std::string& spelling : session_.workspace.Spellings()) {
      recipe.Add("location", ".", spelling);
    }
  }
  return recipe;
}

}  // namespace hasrun
