#include "client/src/explain/similarity.h"

#include <array>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/encoding.h"
#include "common/hasher.h"

namespace hasrun {
namespace {

// Each costs the server a row for every entry.
constexpr size_t kMostParts = 40;

void AddField(const Recipe::Field& field, Hasher& hasher) {
  std::string bytes;
  for (const std::string* text : {&field.kind, &field.name, &field.value})
    AppendString(*text, bytes);
  hasher.Update(bytes);
}

std::string PartOf(const Recipe::Field& field) {
  if (field.kind == "variable") return "variables";
  if (field.name.starts_with('/') || field.name.starts_with('$') ||
      field.name.starts_with('~')) {
    return "installed";
  }
  // Python alone looks for hundreds of files that aren't there.
  if (field.value == "absent" || field.kind == "search") return "absent";
  return absl::StrCat(field.kind, " ", field.name);
}

Hash Xor(const Hash& a, const Hash& b) {
  std::array<char, Hash::kSizeBytes> bytes;
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(a.bytes()[i] ^ b.bytes()[i]);
  return Hash(bytes);
}

}  // namespace

std::vector<Hash> NearKeys(const Recipe& recipe) {
  std::map<std::string, Hasher> parts;
  for (const Recipe::Field& field : recipe.fields())
    AddField(field, parts[PartOf(field)]);
  // Beyond the limit, parts share a key, by their names alone.
  std::map<size_t, Hash> groups;
  Hash whole;
  for (const auto& [name, hasher] : parts) {
    const Hash part = hasher.Finish().hash();
    whole = Xor(whole, part);
    const size_t index =
        parts.size() <= kMostParts
            ? groups.size()
            : static_cast<unsigned char>(Hash::Of(name).bytes()[0]) %
                  kMostParts;
    groups[index] = Xor(groups[index], part);
  }
  std::vector<Hash> keys = {whole};
  // With fewer parts, what is left would say too little.
  if (groups.size() < 2) return keys;
  for (const auto& [index, group] : groups) keys.push_back(Xor(whole, group));
  return keys;
}

std::vector<Hash> FarKeys(const Recipe& recipe) {
  using Field = Recipe::Field;
  std::vector<Hash> keys;
  const auto add = [&](absl::FunctionRef<bool(const Field&)> counts) {
    Hasher hasher;
    for (const Field& field : recipe.fields()) {
      if (counts(field)) AddField(field, hasher);
    }
    if (hasher.size_bytes() > 0) keys.push_back(hasher.Finish().hash());
  };
  add([](const Field& field) {
    return field.kind == "argument" || field.kind == "function";
  });
  add([](const Field& field) { return field.kind == "output"; });
  add([](const Field& field) {
    return field.kind == "function" ||
           (field.kind == "argument" &&
            (field.name == "0" || field.name == "1"));
  });
  add([](const Field& field) {
    return field.kind == "argument" && field.name == "0";
  });
  return keys;
}

}  // namespace hasrun
