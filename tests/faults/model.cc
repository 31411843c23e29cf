#include "tests/faults/model.h"

#include <algorithm>
#include <utility>

namespace hasrun {

Model::Rule Model::Lookup() {
  return [](State& state) { return state.version; };
}

Model::Rule Model::IsPinned() {
  return [](State& state) { return state.pinned ? "pinned" : ""; };
}

Model::Rule Model::Publish(const std::string& version, bool replace) {
  return [=](State& state) {
    if (replace || state.version.empty()) state.version = version;
    return state.version;
  };
}

Model::Rule Model::Pin(bool pinned) {
  return [=](State& state) {
    if (state.version.empty()) return "";
    state.pinned = pinned;
    return "done";
  };
}

Model::Rule Model::Evict(bool force) {
  return [=](State& state) {
    if (state.version.empty()) return "";
    if (state.pinned && !force) return "protected";
    state = {};
    return "done";
  };
}

bool Model::Allows(const Rule& rule, const std::string& answer) const {
  return std::ranges::any_of(
      states_, [&](State state) { return rule(state) == answer; });
}

void Model::Acknowledge(const Rule& rule, const std::string& answer) {
  for (State state : std::exchange(states_, {})) {
    if (rule(state) == answer) states_.insert(state);
  }
}

void Model::Doubt(const Rule& rule) {
  for (State state : std::set(states_)) {
    rule(state);
    states_.insert(state);
  }
}

bool Model::MayBe(const std::string& version) const {
  return Allows(Lookup(), version);
}

std::string Model::ToString() const {
  std::string text;
  for (const State& state : states_) {
    text += (text.empty() ? "" : " or ") +
            (state.version.empty() ? "absent" : state.version) +
            (state.pinned ? " (pinned)" : "");
  }
  return text;
}

}  // namespace hasrun
