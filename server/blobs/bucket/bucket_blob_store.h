#ifndef HASRUN_SERVER_BLOBS_BUCKET_BUCKET_BLOB_STORE_H_
#define HASRUN_SERVER_BLOBS_BUCKET_BUCKET_BLOB_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "server/blobs/blob_store.h"
#include "server/blobs/bucket/options.h"

namespace hasrun {

// A few rows in the index, by which a bucket and its index know each other.
struct BucketLedger {
  std::function<absl::StatusOr<std::map<std::string, std::string>>()> read;
  // Durably. Without a value, deletes the row.
  std::function<absl::Status(absl::string_view,
                             std::optional<absl::string_view>)>
      write;
};

// Is in the ledger once the index has a bucket, and says where that was last.
inline constexpr char kBucketRow[] = "bucket";

struct BucketReadings {
  bool usable = false;
  uint64_t failures = 0;
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;
  uint64_t waiting_deletions = 0;
  uint64_t cache_bytes = 0;
  uint64_t cache_limit_bytes = 0;
  uint64_t cache_hit_bytes = 0;
  uint64_t damaged_pieces = 0;
};

// Keeps each copy as an object, with a cache in `cache/` of a local directory.
//
// DataLoss is only ever about the object, in a bucket that is known to be this
// index's. Every other failure is Unavailable. Objects are deleted in the
// background. Other daemons may be writing, so List leaves out objects younger
// than BucketOptions::stray_age; it also aborts the uploads that are older.
class BucketBlobStore : public BlobStore {
 public:
  bool in_bucket() const final { return true; }
  virtual BucketReadings Readings() const = 0;
};

// FailedPrecondition if the bucket is another index's, or isn't the one that
// this index has had. An outage is no error, if it has had one.
absl::StatusOr<std::unique_ptr<BucketBlobStore>> OpenBucketBlobStore(
    const std::string& directory, const BucketOptions& options,
    BucketLedger ledger);

// Makes the bucket this index's, and no longer any other's, if it holds one of
// `copies`, which are some of the index's.
absl::Status AdoptBucket(const BucketOptions& options, BucketLedger ledger,
                         absl::Span<const CopyName> copies);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_BUCKET_BLOB_STORE_H_
