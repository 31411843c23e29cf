#ifndef HASRUN_CLIENT_SRC_STEP_CAPTURE_H_
#define HASRUN_CLIENT_SRC_STEP_CAPTURE_H_

#include <array>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/base/text_search.h"
#include "client/src/local/snapshot.h"
#include "client/src/staging/session.h"
#include "client/src/staging/spool.h"
#include "client/src/staging/upload.h"
#include "hasrun/recipe.h"

namespace hasrun {

struct NamedSnapshot {
  std::string name;
  Snapshot snapshot;
};

absl::Status SearchSpool(const Spool& spool, TextSearch& search);

// Gathers a result into a draft entry.
class Capture {
 public:
  explicit Capture(Session& session) : session_(session) {}

  // All content that is added passes through this search.
  TextSearch& search() { return search_; }

  const std::vector<Output>& outputs() const {
    return draft_.publication.entry.outputs;
  }

  bool has_watch_list() const {
    return !draft_.publication.entry.watch_list.empty();
  }

  // For what a step has just written. The files come with their owners.
  absl::Status AddWritten(std::vector<NamedSnapshot> outputs);
  // For files of the user's.
  absl::Status AddExisting(std::vector<NamedSnapshot> outputs);
  // A file that exists only in memory. The search doesn't see it.
  void AddValue(std::string name, std::string bytes);
  // The spools must outlive the draft.
  absl::Status AddStreams(const Spool& output, const Spool& error);
  void AddWatchList(std::string bytes);
  // Keys past the limit for their role are dropped.
  void AddKey(EntryKey::Role role, const Hash& value);
  void AddContentKeys(EntryKey::Role role, absl::Span<const Digest> digests);

  // Adds the user and the host. InvalidArgument: past a limit.
  absl::StatusOr<Draft> Finish(const Recipe& recipe, Provenance provenance) &&;

 private:
  absl::Status AddIdentified(std::vector<NamedSnapshot>& outputs);

  Session& session_;
  TextSearch search_;
  Draft draft_;
  std::array<absl::flat_hash_set<Hash>, 4> keys_by_role_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_CAPTURE_H_
