// Reads requests and builds replies.
#ifndef HASRUN_CLIENT_AGENT_MESSAGE_H_
#define HASRUN_CLIENT_AGENT_MESSAGE_H_

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "hasrun/entry.h"
#include "hasrun/recipe.h"

namespace hasrun::agent {

using Json = nlohmann::json;

// A JSON object in a request. A key that is absent or null gives an empty
// value. So does a bad one, and the request's first such error is kept: check
// status() before acting on what was read.
class Fields {
 public:
  // `data` is the frame's. All three must outlive this.
  Fields(const Json& object, absl::string_view data, absl::Status& status);

  const absl::Status& status() const { return *status_; }
  void Fail(absl::string_view key, absl::string_view expected) const;
  // A misspelt key could leave an input out of a recipe, so it is an error.
  void AllowOnly(std::initializer_list<absl::string_view> keys) const;

  bool Has(const char* key) const { return Find(key) != nullptr; }
  bool Flag(const char* key) const;
  double Number(const char* key) const;
  // A string, or a slice of the frame's data.
  std::string Bytes(const char* key) const;
  // Likewise, but never with a NUL.
  std::string Path(const char* key) const;
  std::vector<std::string> Paths(const char* key) const;
  // An object's keys, each with its bytes.
  std::vector<std::pair<std::string, std::string>> Named(const char* key) const;
  Fields Object(const char* key) const;
  std::vector<Fields> Objects(const char* key) const;

  Digest DigestAt(const char* key) const;
  std::vector<Digest> Digests(const char* key) const;
  Fingerprint FingerprintAt(const char* key) const;
  void AddRecipe(const char* key, Recipe& recipe) const;
  // The position in `words` of the key's value. The first is the default.
  size_t Choice(const char* key,
                std::initializer_list<absl::string_view> words) const;

 private:
  const Json* Find(const char* key) const;
  const Json& ListAt(const char* key) const;
  absl::string_view BytesOf(const char* key, const Json& value) const;
  std::string PathOf(const char* key, const Json& value) const;
  Digest DigestOf(const char* key, absl::string_view text) const;

  const Json* object_;
  absl::string_view data_;
  absl::Status* status_;
};

struct Reply {
  // Appends to the data, and returns the slice.
  Json Attach(absl::string_view bytes);
  // A string if `bytes` are UTF-8, and else a slice.
  Json Text(absl::string_view bytes);
  Json Texts(const std::vector<std::string>& texts);
  Json Describe(const Output& output);
  Json Describe(const Entry& entry);

  Json header = Json::object();
  std::string data;
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_MESSAGE_H_
