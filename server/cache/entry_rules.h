// What an entry must look like, and when two are the same result.
#ifndef HASRUN_SERVER_CACHE_ENTRY_RULES_H_
#define HASRUN_SERVER_CACHE_ENTRY_RULES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hasrun/digest.h"
#include "hasrun/v1/types.pb.h"

namespace hasrun {

// The blobs that an entry names.
struct EntryParts {
  Digest recipe;
  Digest watch_list;
  // Sorted, each once. `blobs` has the two above, but not the empty blob.
  std::vector<Digest> blobs;
  std::vector<Digest> trees;
};

// InvalidArgument if the entry is malformed or past a limit.
absl::StatusOr<EntryParts> CheckEntry(const v1::Entry& entry);

// Whether the output's bytes are in a store of the user's, and so no blob.
bool IsOutside(const v1::Output& output);

// Overwrites what only the server may say in a checked entry.
void Stamp(absl::Time created, v1::Entry& entry);

// Whether two checked entries have the same outputs and standard output.
bool SameResult(const v1::Entry& a, const v1::Entry& b);

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_ENTRY_RULES_H_
