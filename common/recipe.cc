#include "hasrun/recipe.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/functional/function_ref.h"
#include "common/encoding.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::string_view kHeader = "hasrun recipe 1\n";

// Kind, name and value.
using FieldView = std::array<absl::string_view, 3>;

absl::Status VisitFields(absl::string_view bytes,
                         absl::FunctionRef<void(const FieldView&)> visit) {
  if (bytes.size() > limits::kRecipeBytes) {
    return InvalidArgument("it is past the limit of ", limits::kRecipeBytes,
                           " bytes");
  }
  Decoder decoder(bytes);
  RETURN_IF_ERROR(decoder.ExpectHeader(kHeader));
  for (std::optional<FieldView> last; !decoder.done();) {
    FieldView field;
    for (absl::string_view& part : field) {
      ASSIGN_OR_RETURN(part, decoder.ReadString());
    }
    if (last &&
        !std::ranges::lexicographical_compare(*last, field, std::less())) {
      return InvalidArgument("its fields are repeated or out of order");
    }
    visit(field);
    last = field;
  }
  return absl::OkStatus();
}

absl::Status Explained(const absl::Status& status) {
  return Annotate(status, "malformed recipe");
}

}  // namespace

absl::StatusOr<Recipe> Recipe::Decode(absl::string_view bytes) {
  Recipe recipe;
  RETURN_IF_ERROR(Explained(VisitFields(bytes, [&](const FieldView& field) {
    recipe.fields_.insert(
        recipe.fields_.end(),
        {std::string(field[0]), std::string(field[1]), std::string(field[2])});
  })));
  return recipe;
}

absl::Status Recipe::Check(absl::string_view bytes) {
  return Explained(VisitFields(bytes, [](const FieldView&) {}));
}

Recipe& Recipe::Add(absl::string_view kind, absl::string_view name,
                    absl::string_view value) {
  fields_.insert({std::string(kind), std::string(name), std::string(value)});
  return *this;
}

std::string Recipe::Encode() const {
  std::string bytes(kHeader);
  for (const Field& field : fields_) {
    AppendString(field.kind, bytes);
    AppendString(field.name, bytes);
    AppendString(field.value, bytes);
  }
  return bytes;
}

}  // namespace hasrun
