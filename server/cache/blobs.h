#ifndef HASRUN_SERVER_CACHE_BLOBS_H_
#define HASRUN_SERVER_CACHE_BLOBS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/cache/copies.h"
#include "server/cache/hot_blobs.h"
#include "server/cache/space.h"
#include "server/cache/storage.h"

namespace hasrun {

// Bytes that are said to have a digest.
struct ClaimedBlob {
  Digest digest;
  absl::string_view bytes;
};

// InvalidArgument, naming both, unless the two are the same.
absl::Status CheckDigest(const Digest& claimed, const Digest& actual);
// The same, for each blob.
absl::Status Verify(absl::Span<const ClaimedBlob> blobs);

// The blobs that a scope can see. One that turns out to be damaged is
// withdrawn, with the entries that need it. Thread-safe; calls may wait on
// disk.
class Blobs {
 public:
  using Contents = std::vector<std::optional<std::string>>;

  Blobs(Storage& storage, Copies& copies, Space& space)
      : storage_(storage), copies_(copies), space_(space) {}

  // The positions of those that the scope lacks. The others are held.
  absl::StatusOr<std::vector<uint32_t>> FindMissing(
      const Scope& scope, absl::Span<const Digest> digests,
      Durability durability = Durability::kDeferred);

  // The same, for as long as a lazy hit may put off its fetch.
  absl::StatusOr<std::vector<uint32_t>> HoldForPointers(
      const Scope& scope, absl::Span<const Digest> digests);

  // Stores and holds blobs that Verify has passed. Large ones are compressed
  // as those of a stream over `link` would be.
  absl::Status Write(const Scope& scope, absl::Span<const ClaimedBlob> blobs,
                     Durability durability, Link link = Link::kLocal);

  // Whole blobs, unverified; nothing for one that is missing.
  absl::StatusOr<Contents> Read(const Scope& scope,
                                absl::Span<const Digest> digests);

  // The same, with nothing for one that doesn't match its digest.
  absl::StatusOr<Contents> ReadAllVerified(const Scope& scope,
                                           absl::Span<const Digest> digests);
  absl::StatusOr<std::optional<std::string>> ReadVerified(const Scope& scope,
                                                          const Digest& digest);

  // NotFound if the scope lacks it; DataLoss, from the reader too, if damaged.
  absl::StatusOr<std::unique_ptr<CopyReader>> Open(const Scope& scope,
                                                   const Digest& digest);

  // Reads the blobs through, and returns the positions of those that the scope
  // lacks afterwards.
  absl::StatusOr<std::vector<uint32_t>> Recheck(
      const Scope& scope, absl::Span<const Digest> digests);

  // These two return DataLoss if the copy is damaged, but withdraw nothing.
  absl::StatusOr<std::unique_ptr<CopyReader>> OpenCopy(
      const StoredBlob& blob, Copies::From from = Copies::From::kOriginal);
  // Verifies the copy, and passes on its bytes as they are stored. They count
  // only after OK.
  absl::Status ReadThrough(const StoredBlob& blob, CopyReader::Take take);
  absl::Status ReadThrough(const StoredBlob& blob);

 private:
  absl::StatusOr<Contents> ReadAll(const Scope& scope,
                                   absl::Span<const Digest> digests,
                                   bool verify);
  // Fills in `contents` at `positions`, which are those of blobs in `found`.
  absl::Status ReadStored(const Scope& scope,
                          absl::Span<const std::optional<StoredBlob>> found,
                          absl::Span<const size_t> positions,
                          Contents& contents);
  // Withdraws the blob if `status` is DataLoss, and returns `status`.
  absl::Status Notice(const StoredBlob& blob, const absl::Status& status);

  Storage& storage_;
  Copies& copies_;
  Space& space_;
  HotBlobs hot_{storage_.options.hot_blob_bytes};
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_BLOBS_H_
