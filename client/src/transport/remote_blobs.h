// The Blobs service, in the client's own types. Nothing here verifies bytes.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_BLOBS_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_BLOBS_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/files.h"
#include "hasrun/digest.h"

namespace hasrun {

class Connection;

// The positions of the blobs that the server lacks, however many are asked.
absl::StatusOr<std::vector<size_t>> FindMissingBlobs(
    Connection& connection, absl::Span<const Digest> digests);

// Has the server keep blobs for a lazy hit. Returns whether it has them all.
absl::StatusOr<bool> HoldBlobs(Connection& connection,
                               absl::Span<const Digest> digests);

// The blobs of these two must fit in one batch. A missing one reads as empty.
absl::Status WriteBlobBatch(Connection& connection,
                            std::vector<std::pair<Digest, std::string>> blobs);
absl::StatusOr<std::vector<std::string>> ReadBlobBatch(
    Connection& connection, absl::Span<const Digest> digests);

// Streams one blob up, resuming if the connection breaks. `fill` fills the
// buffer from an offset.
absl::Status WriteBlob(
    Connection& connection, const Digest& digest,
    absl::FunctionRef<absl::Status(uint64_t, absl::Span<char>)> fill);

// Has a daemon on this host copy a blob from the file at an absolute `path`.
// Returns whether it did; if not, stream the blob.
bool OfferFile(Connection& connection, const Digest& digest,
               const std::string& path);

// Streams one blob down, resuming if the connection breaks. `consume` may take
// each chunk's buffer. If the daemon is local and lets this process open the
// blob's file, returns that instead and consumes nothing.
absl::StatusOr<Descriptor> ReadBlob(
    Connection& connection, const Digest& digest,
    absl::FunctionRef<absl::Status(std::string&)> consume);

// Has the server check blobs that came with the wrong bytes.
absl::Status ReportDamage(Connection& connection,
                          absl::Span<const Digest> digests);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_BLOBS_H_
