#ifndef HASRUN_CLIENT_SRC_STAGING_SESSION_H_
#define HASRUN_CLIENT_SRC_STAGING_SESSION_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/base/activity.h"
#include "client/src/config/settings.h"
#include "client/src/config/workspace.h"
#include "client/src/local/file_digests.h"
#include "client/src/local/local_store.h"
#include "client/src/transport/lookup_merger.h"
#include "client/src/transport/remote.h"

namespace hasrun {

class OutsideObjects;

// What one client works with. Every part is thread-safe.
struct Session {
  // For the workspace around `directory`, or the current directory if empty.
  static absl::StatusOr<std::unique_ptr<Session>> Open(
      const std::string& directory);

  Session(Workspace workspace, Settings settings);
  ~Session();

  Connection& connection() { return remote.connection(); }

  // With the small blobs that a restore needs. To peek doesn't count as use.
  absl::StatusOr<std::vector<std::optional<Hit>>> LookupToRestore(
      absl::Span<const Fingerprint> fingerprints, bool peek);

  const Workspace workspace;
  const Settings settings;
  // Empty if there is no place for one.
  const std::string local_directory;
  Activity activity;
  LocalStore store;
  FileDigests digests;
  Remote remote;
  // For entries alone, and for entries about to be restored.
  LookupMerger lookups;
  LookupMerger lookups_with_blobs;
  const std::unique_ptr<OutsideObjects> outside;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_SESSION_H_
