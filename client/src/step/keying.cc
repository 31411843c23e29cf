#include "client/src/step/keying.h"

#include <algorithm>

#include "common/status.h"

namespace hasrun {

absl::StatusOr<bool> IsAnyStored(Session& session,
                                 absl::Span<const Fingerprint> fingerprints) {
  ASSIGN_OR_RETURN(
      const auto hits,
      LookupEntries(session.connection(), fingerprints, {.peek = true}));
  return std::ranges::any_of(hits,
                             [](const auto& hit) { return hit.has_value(); });
}

}  // namespace hasrun
