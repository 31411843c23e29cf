// Which blobs a result of the Remote Execution API stands on.
#ifndef HASRUN_SERVER_CACHE_ACTION_RULES_H_
#define HASRUN_SERVER_CACHE_ACTION_RULES_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "proto/reapi_convert.h"
#include "server/cache/blobs.h"

namespace hasrun {

// Reads each distinct Directory under a root, breadth first.
class DirectoryWalk {
 public:
  DirectoryWalk(Blobs& blobs, Scope scope, const Digest& root)
      : blobs_(blobs), scope_(std::move(scope)), pending_{root}, seen_{root} {}

  bool done() const { return pending_.empty(); }
  const Digest& upcoming() const { return pending_.front(); }
  // Nothing if the scope lacks it. InvalidArgument if it is no Directory.
  absl::StatusOr<std::optional<reapi::Directory>> Next();

 private:
  Blobs& blobs_;
  const Scope scope_;
  std::deque<Digest> pending_;
  absl::flat_hash_set<Digest> seen_;
};

struct ActionNeeds {
  // As in NewEntry.
  std::vector<Digest> blobs;
  std::vector<TreeChildren> trees;
  // Trees and directories that couldn't be read, so the above may lack some.
  std::vector<Digest> unread;
};

// InvalidArgument if a digest, a tree or a directory is malformed or past a
// limit.
absl::StatusOr<ActionNeeds> FindNeeds(Blobs& blobs, const Scope& scope,
                                      const reapi::ActionResult& result);

// The result in a stored v1::ActionEntry. DataLoss if it is malformed.
absl::StatusOr<reapi::ActionResult> ParseStoredAction(
    absl::string_view encoded);

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_ACTION_RULES_H_
