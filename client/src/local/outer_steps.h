// The steps that the calling code runs inside, which it must never wait for.
#ifndef HASRUN_CLIENT_SRC_LOCAL_OUTER_STEPS_H_
#define HASRUN_CLIENT_SRC_LOCAL_OUTER_STEPS_H_

#include <cstddef>
#include <string>

#include "hasrun/digest.h"

namespace hasrun {

// Passes OuterSteps() to a command.
inline constexpr char kOuterStepsVariable[] = "HASRUN_OUTER_STEPS";

// Those of this process, and then those of this thread. Empty outside any.
std::string OuterSteps();
bool IsInsideStep(const Fingerprint& declared);

// While it lives, this thread is inside the step.
class InsideStep {
 public:
  explicit InsideStep(const Fingerprint& declared);
  InsideStep(const InsideStep&) = delete;
  InsideStep& operator=(const InsideStep&) = delete;
  ~InsideStep();

 private:
  size_t size_before_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_OUTER_STEPS_H_
