#ifndef HASRUN_SERVER_BLOBS_BUCKET_TIERS_H_
#define HASRUN_SERVER_BLOBS_BUCKET_TIERS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "common/thread_pool.h"
#include "server/blobs/bucket/bucket.h"
#include "server/blobs/bucket/deleter.h"
#include "server/blobs/bucket/piece_cache.h"

namespace hasrun {

// What the readers and writers of a bucket's store work on. It outlives them.
struct Tiers {
  // Requests in flight for one transfer, and in the background for all.
  static constexpr size_t kWindow = 8;
  static constexpr size_t kThreads = 64;

  struct Fetch;

  Tiers(const std::string& directory, BucketOptions options, S3Address prefix,
        const S3Config& config, BucketLedger ledger)
      : options(std::move(options)),
        bucket(std::move(prefix), config, std::move(ledger)),
        cache(directory + "/cache", this->options),
        deleter(bucket, cache, directory + "/parts") {}

  const BucketOptions options;
  Bucket bucket;
  PieceCache cache;
  Deleter deleter;

  std::atomic<uint64_t> uploaded_bytes = 0;
  std::atomic<uint64_t> downloaded_bytes = 0;
  std::atomic<uint64_t> cache_hit_bytes = 0;
  std::atomic<uint64_t> damaged_pieces = 0;
  std::atomic<size_t> fetches_ahead = 0;

  absl::Mutex mutex;
  absl::flat_hash_set<CopyName> unfinished ABSL_GUARDED_BY(mutex);
  // By the piece's name, so that those who read a copy together fetch it once.
  absl::flat_hash_map<std::string, std::weak_ptr<Fetch>> fetches
      ABSL_GUARDED_BY(mutex);

  ThreadPool pool{kThreads};
};

// Sends each part as soon as it has arrived.
std::unique_ptr<BlobWriter> NewBucketWriter(Tiers& tiers, const CopyName& name);

enum class Through { kCache, kBucketAlone };
// Fetches ahead of where it is read. Fails as BlobStore::Open does.
absl::StatusOr<std::unique_ptr<BlobReader>> OpenBucketReader(
    Tiers& tiers, const CopyName& name, uint64_t size_bytes, Through through);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_TIERS_H_
