#ifndef HASRUN_SERVER_BLOBS_BUCKET_BUCKET_H_
#define HASRUN_SERVER_BLOBS_BUCKET_BUCKET_H_

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "common/s3/client.h"
#include "server/blobs/blob_store.h"
#include "server/blobs/bucket/bucket_blob_store.h"

namespace hasrun {

// A prefix in a bucket, and whether it is within reach and this index's own.
//
// The object `hasrun-store` holds a random stamp, which was written to the
// index first and is renewed every few minutes. An index that lacks the stamp
// is another store's or an older copy, and would take the objects for strays.
// An index that has had a bucket and finds no stamp is looking in the wrong
// place, and would take its blobs for lost. Thread-safe.
class Bucket {
 public:
  Bucket(S3Address prefix, const S3Config& config, BucketLedger ledger);

  // Looks at the stamp, takes an unused prefix for an index that has had none,
  // and updates `health`. Unavailable if there was no telling.
  absl::Status Verify() ABSL_LOCKS_EXCLUDED(mutex_);
  // Stamps it anew, whatever it holds, if it has one of these copies, or if
  // there are none and it is unused.
  absl::Status Adopt(absl::Span<const CopyName> copies);

  // Unavailable, with the cause, from a failure until Verify succeeds.
  absl::Status health() const ABSL_LOCKS_EXCLUDED(mutex_);
  // What to tell a caller of a request's failure: Unavailable, whatever it was.
  absl::Status Explain(const absl::Status& status);
  // The same for a read, but DataLoss if the object is gone from this store.
  absl::Status ExplainRead(const absl::Status& status);

  S3Address AddressOf(const CopyName& name) const;
  // Nothing unless AddressOf gives that very key.
  std::optional<CopyName> NameOf(const std::string& key) const;
  S3Address blobs() const { return {prefix_.bucket, prefix_.key + "blobs/"}; }

  S3Client& client() { return client_; }
  uint64_t failures() const { return failures_; }
  // Ends a Verify that is waiting, and fails later ones.
  void StopVerifying() { probe_.Cancel(); }

 private:
  using Rows = std::map<std::string, std::string>;

  absl::Status Examine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(verifying_);
  absl::StatusOr<bool> HasBlobs();
  absl::Status Stamp(S3Client::Existing existing);
  absl::Status Renew(const Rows& rows, const std::string& current);
  void SetHealth(const absl::Status& status) ABSL_LOCKS_EXCLUDED(mutex_);
  S3Address marker() const {
    return {prefix_.bucket, prefix_.key + "hasrun-store"};
  }

  const S3Address prefix_;
  const BucketLedger ledger_;
  S3Client client_;
  // Gives up sooner, so that the end of an outage shows soon.
  S3Client probe_;
  std::atomic<uint64_t> failures_ = 0;
  absl::Mutex verifying_;
  bool renewed_ ABSL_GUARDED_BY(verifying_) = false;
  bool ledger_failed_ ABSL_GUARDED_BY(verifying_) = false;
  mutable absl::Mutex mutex_;
  absl::Status health_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("the bucket hasn't been looked at yet");
  std::optional<bool> was_usable_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_BUCKET_H_
