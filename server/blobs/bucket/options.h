#ifndef HASRUN_SERVER_BLOBS_BUCKET_OPTIONS_H_
#define HASRUN_SERVER_BLOBS_BUCKET_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace hasrun {

struct BucketOptions {
  // s3://BUCKET/PREFIX. Empty if blobs are files in the data directory.
  std::string uri;
  // Takes the place of AWS_ENDPOINT_URL, if set.
  std::string endpoint;
  // Of the local cache. It shrinks to leave twice `min_free_bytes` on its disk.
  uint64_t cache_bytes = uint64_t{20} << 30;
  std::optional<uint64_t> min_free_bytes;
  // For the pieces in transit that the cache doesn't take.
  uint64_t memory_bytes = uint64_t{256} << 20;
  // A daemon can't see the uploads of another. So none commits an upload that
  // has taken longer than the first, and none takes an object for a stray
  // before the second. Every daemon of a bucket must have the same.
  absl::Duration upload_time = absl::Hours(24);
  absl::Duration stray_age = absl::Hours(48);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_OPTIONS_H_
