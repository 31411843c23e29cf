#ifndef HASRUN_CLIENT_SRC_STAGING_BATCHES_H_
#define HASRUN_CLIENT_SRC_STAGING_BATCHES_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/limits.h"
#include "hasrun/digest.h"

namespace hasrun {

// Whether a blob travels in a stream of its own rather than in a batch.
inline bool IsStreamed(const Digest& digest) {
  return digest.size_bytes() > limits::kChunkBytes;
}

// Divides blobs into calls, and keeps several in flight so that the disk, the
// network and the server overlap. `transfer` gets a run of positions in
// `digests`: one streamed blob, or a batch of others.
absl::Status TransferInBatches(
    absl::Span<const Digest> digests,
    absl::FunctionRef<absl::Status(size_t first, size_t count)> transfer);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_BATCHES_H_
