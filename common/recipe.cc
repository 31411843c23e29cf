#include "hasrun/recipe.h"

#include <utility>

#include "common/encoding.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::string_view kHeader = "hasrun recipe 1\n";

absl::Status DecodeFields(absl::string_view bytes,
                          std::set<Recipe::Field>& fields) {
  if (bytes.size() > limits::kRecipeBytes) {
    return InvalidArgument("it is past the limit of ", limits::kRecipeBytes,
                           " bytes");
  }
  Decoder decoder(bytes);
  RETURN_IF_ERROR(decoder.ExpectHeader(kHeader));
  while (!decoder.done()) {
    ASSIGN_OR_RETURN(const absl::string_view kind, decoder.ReadString());
    ASSIGN_OR_RETURN(const absl::string_view name, decoder.ReadString());
    ASSIGN_OR_RETURN(const absl::string_view value, decoder.ReadString());
    Recipe::Field field{std::string(kind), std::string(name),
                        std::string(value)};
    if (!fields.empty() && *fields.rbegin() >= field) {
      return InvalidArgument("its fields are repeated or out of order");
    }
    fields.insert(fields.end(), std::move(field));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Recipe> Recipe::Decode(absl::string_view bytes) {
  Recipe recipe;
  RETURN_IF_ERROR(
      Annotate(DecodeFields(bytes, recipe.fields_), "malformed recipe"));
  return recipe;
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
