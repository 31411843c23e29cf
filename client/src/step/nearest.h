#ifndef HASRUN_CLIENT_SRC_STEP_NEAREST_H_
#define HASRUN_CLIENT_SRC_STEP_NEAREST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/explain/difference.h"
#include "client/src/step/keying.h"

namespace hasrun {

struct Nearest {
  Entry entry;
  // From its recipe to the one that the step has here.
  std::vector<Difference> differences;
};

// After `keying` has missed: the earlier run that differs least, of up to
// `limit` similar ones.
absl::StatusOr<std::optional<Nearest>> FindNearest(
    Session& session, Keying& keying, const Declaration& declaration,
    uint32_t limit);

// Why the step missed, in one line.
std::string DescribeMiss(const Keying& keying,
                         const std::optional<Nearest>& nearest);

// Lets later misses find this result.
void AddSimilarKeys(const Recipe& declared, const Recipe& full,
                    Capture& capture);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_NEAREST_H_
