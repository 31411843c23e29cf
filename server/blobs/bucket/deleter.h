#ifndef HASRUN_SERVER_BLOBS_BUCKET_DELETER_H_
#define HASRUN_SERVER_BLOBS_BUCKET_DELETER_H_

#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/blobs/bucket/bucket.h"
#include "server/blobs/bucket/piece_cache.h"

namespace hasrun {

// Deletes objects and aborts uploads in the background, so that neither an
// outage nor a round trip for each holds up eviction. What it hasn't done when
// the daemon stops is left as a stray. Thread-safe.
class Deleter {
 public:
  // Goes on with the uploads that are noted in `directory`.
  Deleter(Bucket& bucket, PieceCache& cache, std::string directory);
  // Takes a moment to finish, and then cancels the bucket's requests.
  ~Deleter();

  // Notes a multipart upload on disk, so that the next daemon can abort it.
  void Began(const CopyName& name, const S3Upload& upload);
  void Completed(const CopyName& name);

  // `upload_id` is that of an upload to abort first, or empty.
  void Delete(const CopyName& name, std::string upload_id = "");
  bool IsDeleting(const CopyName& name) const;
  uint64_t waiting() const;

  // The copy's object stays while what this returns exists.
  std::shared_ptr<void> Protect(const CopyName& name);

 private:
  struct Job {
    CopyName name;
    std::string upload_id;
    // False if the upload may have been completed, and indexed.
    bool with_object = true;
  };

  void Work();
  absl::Status Do(const Job& job);
  std::string NotePath(const CopyName& name) const;

  Bucket& bucket_;
  PieceCache& cache_;
  const std::string directory_;
  mutable absl::Mutex mutex_;
  std::deque<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  // The names in `jobs_` and in hand.
  absl::flat_hash_set<CopyName> deleting_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<CopyName, int> readers_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_DELETER_H_
