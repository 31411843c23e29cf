#ifndef HASRUN_CLIENT_SRC_STAGING_PREFETCH_H_
#define HASRUN_CLIENT_SRC_STAGING_PREFETCH_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"

namespace hasrun {

// Adds to `at_hand` those of the blobs that it lacks, verified, in few round
// trips. One that the cache has lost is left out.
absl::Status FetchTogether(Session& session, absl::Span<const Digest> digests,
                           BlobMap& at_hand);

// The same for the small ones alone, ahead of a FetchBlob for each.
absl::Status Prefetch(Session& session, absl::Span<const Digest> digests,
                      BlobMap& at_hand);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_PREFETCH_H_
