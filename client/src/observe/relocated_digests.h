#ifndef HASRUN_CLIENT_SRC_OBSERVE_RELOCATED_DIGESTS_H_
#define HASRUN_CLIENT_SRC_OBSERVE_RELOCATED_DIGESTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/observe/roots.h"
#include "client/src/staging/session.h"

namespace hasrun {

// An installer writes an environment's own path into its files. This gives each
// identified file the digest that it has with the roots' paths replaced, which
// is the same in an equal environment elsewhere. The answers are remembered.
absl::StatusOr<std::vector<Digest>> RelocatedDigests(
    Session& session, const Roots& roots,
    absl::Span<const LocalFile* const> files);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_RELOCATED_DIGESTS_H_
