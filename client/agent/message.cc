#include "client/agent/message.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {
namespace {

const Json& EmptyObject() {
  static const auto* const kEmpty = new Json(Json::object());
  return *kEmpty;
}

}  // namespace

Fields::Fields(const Json& object, absl::string_view data, absl::Status& status)
    : object_(&object), data_(data), status_(&status) {}

void Fields::Fail(absl::string_view key, absl::string_view expected) const {
  status_->Update(InvalidArgument(Quote(key), " must be ", expected));
}

void Fields::AllowOnly(std::initializer_list<absl::string_view> keys) const {
  for (auto item = object_->begin(); item != object_->end(); ++item) {
    const std::string& key = item.key();
    if (key == "id" || key == "op" ||
        std::find(keys.begin(), keys.end(), key) != keys.end()) {
      continue;
    }
    status_->Update(InvalidArgument(
        "the key ", Quote(key), " is unknown here; there ",
        keys.size() == 0 ? "are none" : "are " + absl::StrJoin(keys, ", ")));
  }
}

bool Fields::Flag(const char* key) const {
  const Json* value = Find(key);
  if (value == nullptr) return false;
  if (value->is_boolean()) return value->get<bool>();
  Fail(key, "true or false");
  return false;
}

double Fields::Number(const char* key) const {
  constexpr double kLargest = 1e15;
  const Json* value = Find(key);
  if (value == nullptr) return 0;
  if (value->is_number() && *value >= 0 && *value <= kLargest)
    return value->get<double>();
  Fail(key, "a number from 0 to 1e15");
  return 0;
}

std::string Fields::Bytes(const char* key) const {
  const Json* value = Find(key);
  return value == nullptr ? "" : std::string(BytesOf(key, *value));
}

std::string Fields::Path(const char* key) const {
  const Json* value = Find(key);
  return value == nullptr ? "" : PathOf(key, *value);
}

std::vector<std::string> Fields::Paths(const char* key) const {
  std::vector<std::string> paths;
  for (const Json& item : ListAt(key)) paths.push_back(PathOf(key, item));
  return paths;
}

std::vector<std::pair<std::string, std::string>> Fields::Named(
    const char* key) const {
  std::vector<std::pair<std::string, std::string>> named;
  for (const auto& item : Object(key).object_->items())
    named.emplace_back(item.key(), BytesOf(key, item.value()));
  return named;
}

Fields Fields::Object(const char* key) const {
  const Json* value = Find(key);
  if (value != nullptr && value->is_object()) return {*value, data_, *status_};
  // R writes an empty named list as [].
  if (value != nullptr && !value->empty()) Fail(key, "an object");
  return {EmptyObject(), data_, *status_};
}

std::vector<Fields> Fields::Objects(const char* key) const {
  std::vector<Fields> objects;
  for (const Json& item : ListAt(key)) {
    if (!item.is_object()) Fail(key, "a list of objects");
    objects.emplace_back(item.is_object() ? item : EmptyObject(), data_,
                         *status_);
  }
  return objects;
}

Digest Fields::DigestAt(const char* key) const {
  return DigestOf(key, Bytes(key));
}

std::vector<Digest> Fields::Digests(const char* key) const {
  std::vector<Digest> digests;
  for (const Json& item : ListAt(key))
    digests.push_back(DigestOf(key, BytesOf(key, item)));
  return digests;
}

Fingerprint Fields::FingerprintAt(const char* key) const {
  const absl::StatusOr<Hash> hash = Hash::Parse(Bytes(key));
  if (!hash.ok()) Fail(key, "64 hexadecimal digits");
  return hash.value_or(Hash());
}

void Fields::AddRecipe(const char* key, Recipe& recipe) const {
  for (const Json& field : ListAt(key)) {
    if (!field.is_array() || field.size() != 3)
      return Fail(key, "a list of [kind, name, value]");
    recipe.Add(BytesOf(key, field[0]), BytesOf(key, field[1]),
               BytesOf(key, field[2]));
  }
}

size_t Fields::Choice(const char* key,
                      std::initializer_list<absl::string_view> words) const {
  if (!Has(key)) return 0;
  const auto* found = std::find(words.begin(), words.end(), Bytes(key));
  if (found != words.end()) return found - words.begin();
  Fail(key, "one of " + absl::StrJoin(words, ", "));
  return 0;
}

const Json* Fields::Find(const char* key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

const Json& Fields::ListAt(const char* key) const {
  const Json* value = Find(key);
  if (value != nullptr && value->is_array()) return *value;
  if (value != nullptr) Fail(key, "a list");
  return EmptyObject();
}

absl::string_view Fields::BytesOf(const char* key, const Json& value) const {
  if (value.is_string()) return value.get_ref<const std::string&>();
  const auto at = value.find("at");
  const auto size = value.find("size");
  if (at != value.end() && size != value.end() && at->is_number_unsigned() &&
      size->is_number_unsigned()) {
    const auto first = at->get<uint64_t>();
    const auto count = size->get<uint64_t>();
    if (first <= data_.size() && count <= data_.size() - first)
      return data_.substr(first, count);
  }
  Fail(key, R"(made of strings, or of {"at", "size"} within the frame's data)");
  return "";
}

std::string Fields::PathOf(const char* key, const Json& value) const {
  const absl::string_view path = BytesOf(key, value);
  if (absl::StrContains(path, '\0')) Fail(key, "free of NUL bytes");
  return std::string(path);
}

Digest Fields::DigestOf(const char* key, absl::string_view text) const {
  const absl::StatusOr<Digest> digest = Digest::Parse(text);
  if (!digest.ok()) Fail(key, "given as SHA256/SIZE");
  return digest.value_or(Digest());
}

Json Reply::Attach(absl::string_view bytes) {
  Json slice;
  slice["at"] = data.size();
  slice["size"] = bytes.size();
  data.append(bytes.data(), bytes.size());
  return slice;
}

Json Reply::Text(absl::string_view bytes) {
  std::string valid = ValidUtf8(bytes);
  return valid == bytes ? Json(std::move(valid)) : Attach(bytes);
}

Json Reply::Texts(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(Text(text));
  return list;
}

Json Reply::Describe(const Output& output) {
  constexpr std::array kKinds = {"file", "executable", "tree", "symlink"};
  return {{"name", Text(output.name)},
          {"kind", kKinds[static_cast<size_t>(output.kind)]},
          {"digest", output.digest.ToString()}};
}

Json Reply::Describe(const Entry& entry) {
  Json outputs = Json::array();
  for (const Output& output : entry.outputs)
    outputs.push_back(Describe(output));
  const Provenance& made = entry.provenance;
  return {{"fingerprint", entry.fingerprint().ToString()},
          {"recipe", entry.recipe.ToString()},
          {"outputs", std::move(outputs)},
          {"stdout", entry.standard_output.ToString()},
          {"stderr", entry.standard_error.ToString()},
          {"watch_list", entry.watch_list.ToString()},
          {"label", ValidUtf8(made.label)},
          {"summary", ValidUtf8(made.summary)},
          {"user", ValidUtf8(made.user)},
          {"host", ValidUtf8(made.host)},
          {"created", absl::ToDoubleSeconds(made.created - absl::UnixEpoch())},
          {"seconds", absl::ToDoubleSeconds(made.duration)}};
}

}  // namespace hasrun::agent
