// What it takes to copy an index, beyond what the cache ever asks of it.
#ifndef HASRUN_SERVER_INDEX_INDEX_DETAILS_H_
#define HASRUN_SERVER_INDEX_INDEX_DETAILS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/index/records.h"

namespace hasrun {

// All that goes with an entry, what later publishers added included.
struct EntryLinks {
  std::vector<Digest> blobs;
  std::vector<TreeChildren> trees;
  std::vector<EntryKey> keys;
  // For each watch list, the values of the kWatch keys that lead to it.
  std::map<Digest, std::vector<Hash>> watches;
};

struct PresentBlob {
  StoredBlob blob;
  // For each namespace that has it, the end of its hold.
  std::map<std::string, absl::Time> holds;
};

// An Index that can be the source of a migration is one of these too.
class IndexDetails {
 public:
  virtual ~IndexDetails() = default;

  // Empty if the entry is absent.
  virtual absl::StatusOr<EntryLinks> ReadLinks(const EntryId& id) = 0;
  virtual absl::Status ScanPresentBlobs(
      absl::FunctionRef<bool(PresentBlob)> visit) = 0;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_INDEX_DETAILS_H_
