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

// Earlier runs, with the small blobs that comparing them takes.
struct SimilarRuns {
  std::vector<Entry> entries;
  BlobMap blobs;
};

// After `keying` has missed: what leads to runs like it, the likest first.
std::vector<Hash> KeysOfSimilar(const Keying& keying,
                                const Declaration& declaration);

// Up to `limit` of them, in two round trips.
absl::StatusOr<SimilarRuns> FetchSimilar(Session& session,
                                         absl::Span<const Hash> keys,
                                         uint32_t limit);

// The one that differs least.
absl::StatusOr<std::optional<Nearest>> FindNearest(
    Session& session, Keying& keying, const Declaration& declaration,
    SimilarRuns similar);

// Why the step missed, in one line.
std::string DescribeMiss(const Keying& keying,
                         const std::optional<Nearest>& nearest);

// Lets later misses find this result.
void AddSimilarKeys(const Recipe& declared, const Recipe& full,
                    Capture& capture);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_NEAREST_H_
