#ifndef HASRUN_SERVER_CACHE_CACHE_H_
#define HASRUN_SERVER_CACHE_CACHE_H_

#include <utility>

#include "server/cache/blobs.h"
#include "server/cache/copies.h"
#include "server/cache/finder.h"
#include "server/cache/namespaces.h"
#include "server/cache/publisher.h"
#include "server/cache/storage.h"
#include "server/cache/uploads.h"
#include "server/cache/use_log.h"

namespace hasrun {

// The rules of the cache, over any index and blob store: its parts, wired
// together. Call `namespaces.Load()` first.
struct Cache {
  Cache(Index& index, BlobStore& blob_store, CacheOptions options)
      : storage{index, blob_store, std::move(options)} {}

  Storage storage;
  Namespaces namespaces{storage.index};
  UseLog use_log{storage.index};
  Copies copies{storage};
  Blobs blobs{storage, copies};
  Uploads uploads{storage, copies, blobs};
  Finder finder{storage, blobs, use_log};
  Publisher publisher{storage, blobs};
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_CACHE_H_
