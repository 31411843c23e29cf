#ifndef HASRUN_CLIENT_SRC_STAGING_MAKE_LAZY_H_
#define HASRUN_CLIENT_SRC_STAGING_MAKE_LAZY_H_

#include <vector>

#include "absl/status/status.h"
#include "client/src/local/pointer.h"
#include "client/src/staging/restore_plan.h"

namespace hasrun {

// Changes placements so that they leave pointers in place of the files that
// aren't there yet. `origin` names the step. Adds the pointers' bytes to
// `at_hand`, and has the cache keep what they stand for. If the cache has no
// room for that promise, its files are restored as usual. DataLoss: it no
// longer has them.
absl::Status MakeLazy(Session& session, const Pointer& origin,
                      absl::Span<Placement> placements, BlobMap& at_hand);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_MAKE_LAZY_H_
