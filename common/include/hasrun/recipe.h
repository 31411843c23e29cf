#ifndef HASRUN_RECIPE_H_
#define HASRUN_RECIPE_H_

#include <compare>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

// What determines a result: a set of (kind, name, value) fields. The order of
// adding doesn't matter, and all three may be any bytes. Whoever can read the
// namespace can read its recipes, so add a digest in place of a private value.
//
//   Recipe recipe;
//   recipe.Add("function", "", "tokenize").Add("parameter", "vocab", "32000");
class Recipe {
 public:
  struct Field {
    std::string kind;
    std::string name;
    std::string value;

    friend auto operator<=>(const Field&, const Field&) = default;
  };

  // InvalidArgument unless `bytes` is exactly what Encode gives for a recipe.
  static absl::StatusOr<Recipe> Decode(absl::string_view bytes);
  // Fails as Decode does, and takes no memory for the fields.
  static absl::Status Check(absl::string_view bytes);

  Recipe& Add(absl::string_view kind, absl::string_view name,
              absl::string_view value);

  const std::set<Field>& fields() const { return fields_; }
  // The format is in docs/formats.md.
  std::string Encode() const;
  Fingerprint fingerprint() const { return Hash::Of(Encode()); }

  friend bool operator==(const Recipe&, const Recipe&) = default;

 private:
  std::set<Field> fields_;
};

}  // namespace hasrun

#endif  // HASRUN_RECIPE_H_
