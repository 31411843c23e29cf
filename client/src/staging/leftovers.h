#ifndef HASRUN_CLIENT_SRC_STAGING_LEFTOVERS_H_
#define HASRUN_CLIENT_SRC_STAGING_LEFTOVERS_H_

#include <string>

#include "absl/types/span.h"
#include "client/src/local/snapshot.h"
#include "client/src/staging/session.h"

namespace hasrun {

// A file or directory that an output has replaced.
struct Leftover {
  std::string place;
  std::string usual_path;
  Owner owner = 0;
};

// Whether the cache has a step that gave `path` the identified content of
// `snapshot`. What this host remembers of a step's files ends with a restart,
// and another host never knew.
bool IsStoredResult(Session& session, const Snapshot& snapshot,
                    const std::string& path);

// Deletes each file whose loss loses nothing: one that its step wrote and
// nobody edited, or one whose bytes stand at its usual path again. When in
// doubt, it keeps the file. Directories stay.
void DeleteReproducible(Session& session, absl::Span<const Leftover> leftovers);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_LEFTOVERS_H_
