// Which steps made some content, or were made from it.
#ifndef HASRUN_CLIENT_SRC_LINEAGE_LINEAGE_H_
#define HASRUN_CLIENT_SRC_LINEAGE_LINEAGE_H_

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/session.h"
#include "hasrun/entry.h"

namespace hasrun {

// Going up, a file leads to the step that made it, and a step to its inputs.
// Going down, a file leads to the steps that used it, and a step to its
// outputs. Each step is here once, so the graph may have cycles.
struct Lineage {
  struct File {
    // As its step names it.
    std::string name;
    Hash sha256;
    // Into `steps`.
    std::vector<size_t> steps;
    // Going up: how many other steps made the same bytes, up to a few.
    size_t other_makers = 0;
  };
  struct Step {
    Entry entry;
    // Into `files`.
    std::vector<size_t> files;
  };

  // The first is where it starts.
  std::vector<File> files;
  std::vector<Step> steps;
  // False if a limit cut it short.
  bool complete = true;
};

struct LineageOptions {
  enum class Direction { kUp, kDown };

  Direction direction = Direction::kUp;
  // In steps.
  size_t depth = std::numeric_limits<size_t>::max();
  size_t limit = 1000;
};

// Each level takes a few round trips, whatever the size of the store.
absl::StatusOr<Lineage> TraceFile(Session& session, const Output& file,
                                  const LineageOptions& options);
// Starts with a file that only stands for the entry, and has this name.
absl::StatusOr<Lineage> TraceEntry(Session& session, const std::string& name,
                                   Entry entry, const LineageOptions& options);

// The step that TraceFile would show first.
absl::StatusOr<std::optional<Entry>> FindMaker(Session& session,
                                               const Output& file);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LINEAGE_LINEAGE_H_
