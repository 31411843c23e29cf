// What a host stores and reads under names of its own.
#ifndef HASRUN_CLIENT_AGENT_VALUES_H_
#define HASRUN_CLIENT_AGENT_VALUES_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "client/src/step/capture.h"
#include "common/limits.h"

namespace hasrun::agent {

// How much of a hit comes with the lookup.
inline constexpr uint32_t kInlineValueBytes = 256 * limits::kKiB;
// A step's value past this is left for the host to read by its digest.
inline constexpr uint64_t kAttachedValueBytes = 32 * limits::kMiB;

using NamedBytes = std::vector<std::pair<std::string, std::string>>;

// `files` are names, each with a path. A link that is named is followed.
absl::StatusOr<std::vector<NamedSnapshot>> SnapshotFiles(
    Session& session, const NamedBytes& files,
    absl::Span<const std::string> left_out = {});

// Brings many blobs into memory, verified, in few round trips.
class Values {
 public:
  explicit Values(Session& session) : session_(session) {}

  // Takes the blob from `at_hand` if it is there.
  void Want(const Digest& digest, BlobMap& at_hand);
  // InvalidArgument: together they wouldn't fit in a frame.
  absl::Status Fetch();
  // Null if the cache has lost it, which the server has then been told.
  const std::string* Find(const Digest& digest) const;

 private:
  Session& session_;
  BlobMap blobs_ = {{Digest(), ""}};
  absl::flat_hash_set<Digest> missing_;
  uint64_t size_bytes_ = 0;
};

}  // namespace hasrun::agent

#endif  // HASRUN_CLIENT_AGENT_VALUES_H_
