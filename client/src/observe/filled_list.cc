#include "client/src/observe/filled_list.h"

#include <bit>

#include "common/encoding.h"
#include "common/hasher.h"
#include "common/status.h"

namespace hasrun {
namespace {

// A running hash of conditions and answers, with a key after each of the first
// few and then after twice as many each time.
class Chain {
 public:
  Chain(const Fingerprint& declared, absl::string_view name, size_t dense)
      : dense_(dense) {
    hasher_.Update(declared.bytes());
    hasher_.Update(name);
  }

  void Add(absl::string_view link, std::vector<Hash>& keys) {
    hasher_.Update(link);
    ++count_;
    if (count_ <= dense_ || (count_ > 4 && std::has_single_bit(count_))) {
      keys.push_back(hasher_.Finish().hash());
    }
  }
  Hash End() const { return hasher_.Finish().hash(); }

 private:
  const size_t dense_;
  Hasher hasher_;
  size_t count_ = 0;
};

bool IsUsersOwn(const Condition& condition) {
  const char first = condition.name.empty() ? '$' : condition.name.front();
  return first == '.' || (first == '/' && !IsSystemPath(condition.name));
}

}  // namespace

VariableRules::Names FilledList::Variables() const {
  VariableRules::Names names;
  for (const Answer* answer : answers) {
    names.insert(answer->variables.begin(), answer->variables.end());
  }
  return names;
}

absl::StatusOr<Recipe> FilledList::ToRecipe(const Recipe& declared,
                                            const VariableRules& rules) const {
  Recipe recipe = declared;
  for (size_t i = 0; i < list.size(); ++i) {
    recipe.Add(FieldKindOf(list[i].kind), list[i].name, answers[i]->value);
  }
  RETURN_IF_ERROR(rules.AddTo(Variables(), recipe));
  return recipe;
}

std::vector<Hash> FilledList::Keys(const Fingerprint& declared,
                                   const VariableRules& rules) const {
  // Variants differ in the user's files. Processes that run side by side load
  // their libraries in any order, so those have a chain of their own, which
  // tells versions of the tools apart.
  constexpr size_t kDenseKeys = 24;
  Chain users(declared, "own", kDenseKeys);
  Chain tools(declared, "tools", 0);
  std::vector<Hash> keys = {declared};
  std::vector<Hash> users_keys;
  std::string link;
  for (size_t i = 0; i < list.size(); ++i) {
    // A mark may have a random name, and tells nothing of what is read next.
    if (list[i].is_mark()) continue;
    link.assign(1, static_cast<char>(list[i].kind));
    AppendString(list[i].name, link);
    AppendString(answers[i]->value, link);
    if (!IsUsersOwn(list[i])) {
      tools.Add(link, keys);
    } else if (answers[i]->stamp.exists()) {
      Recipe variables;
      rules.AddTo(answers[i]->variables, variables).IgnoreError();
      if (!variables.fields().empty()) link += variables.Encode();
      users.Add(link, users_keys);
    }
  }
  keys.insert(keys.end(), users_keys.begin(), users_keys.end());
  keys.push_back(users.End());
  return keys;
}

}  // namespace hasrun
