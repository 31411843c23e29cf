#include "client/src/local/outer_steps.h"

#include "absl/strings/match.h"
#include "client/src/base/environment.h"

namespace hasrun {
namespace {

thread_local std::string steps_of_thread;

std::string MentionOf(const Fingerprint& declared) {
  return "/" + declared.ToString().substr(0, 16);
}

}  // namespace

std::string OuterSteps() {
  return GetVariable(kOuterStepsVariable) + steps_of_thread;
}

bool IsInsideStep(const Fingerprint& declared) {
  return absl::StrContains(OuterSteps(), MentionOf(declared));
}

InsideStep::InsideStep(const Fingerprint& declared)
    : size_before_(steps_of_thread.size()) {
  steps_of_thread += MentionOf(declared);
}

InsideStep::~InsideStep() { steps_of_thread.resize(size_before_); }

}  // namespace hasrun
