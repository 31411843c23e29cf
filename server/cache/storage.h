#ifndef HASRUN_SERVER_CACHE_STORAGE_H_
#define HASRUN_SERVER_CACHE_STORAGE_H_

#include "common/limits.h"
#include "server/blobs/blob_store.h"
#include "server/cache/counters.h"
#include "server/cache/options.h"
#include "server/index/index.h"

namespace hasrun {

// What all parts of the cache work on.
struct Storage {
  Index& index;
  BlobStore& blob_store;
  CacheOptions options;
  Counters counters;

  absl::Time Now() const { return options.clock(); }
  // A little longer than promised, so that repeated calls needn't write.
  Hold HoldFor(absl::Duration duration) const {
    const absl::Time promised = Now() + duration;
    return {promised, promised + duration / 4};
  }
  Hold NewHold() const { return HoldFor(options.hold); }
};

// Up to this size a blob's bytes go in the index, and share its syncs.
inline bool IsSmall(const Digest& digest) {
  return digest.size_bytes() <= 128 * limits::kKiB;
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_STORAGE_H_
