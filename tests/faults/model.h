// What the daemon promises about one fingerprint, as a state machine.
#ifndef HASRUN_TESTS_FAULTS_MODEL_H_
#define HASRUN_TESTS_FAULTS_MODEL_H_

#include <compare>
#include <functional>
#include <set>
#include <string>

namespace hasrun {

// The states that a fingerprint may be in. There are several after a call whose
// answer was lost, and wherever eviction runs.
class Model {
 public:
  struct State {
    // Names the stored result; empty for none.
    std::string version;
    bool pinned = false;

    friend auto operator<=>(const State&, const State&) = default;
  };
  // Changes the state as a call should, and returns the answer that is due.
  using Rule = std::function<std::string(State&)>;

  static Rule Lookup();
  static Rule IsPinned();
  static Rule Publish(const std::string& version, bool replace);
  static Rule Pin(bool pinned);
  static Rule Evict(bool force);

  // Whether any of the states gives that answer.
  bool Allows(const Rule& rule, const std::string& answer) const;
  // The call was answered, and what the answer says is durable.
  void Acknowledge(const Rule& rule, const std::string& answer);
  // The call may or may not have taken effect.
  void Doubt(const Rule& rule);

  bool MayBe(const std::string& version) const;
  std::string ToString() const;

 private:
  std::set<State> states_ = {State()};
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_FAULTS_MODEL_H_
