#ifndef HASRUN_SERVER_CACHE_CACHE_H_
#define HASRUN_SERVER_CACHE_CACHE_H_

#include <utility>

#include "server/cache/actions.h"
#include "server/cache/blobs.h"
#include "server/cache/copies.h"
#include "server/cache/evictor.h"
#include "server/cache/finder.h"
#include "server/cache/leases.h"
#include "server/cache/namespaces.h"
#include "server/cache/publisher.h"
#include "server/cache/refs.h"
#include "server/cache/space.h"
#include "server/cache/storage.h"
#include "server/cache/uploads.h"
#include "server/cache/use_log.h"

namespace hasrun {

// The rules of the cache, over any index and blob store: its parts, wired
// together. Before it serves, load its namespaces, measure its space and give
// it a Housekeeper.
struct Cache {
  Cache(Index& index, BlobStore& blob_store, CacheOptions options)
      : storage{index, blob_store, std::move(options)} {}

  Storage storage;
  Namespaces namespaces{storage.index};
  UseLog use_log{storage.index};
  Copies copies{storage};
  Space space{storage, namespaces, copies};
  Blobs blobs{storage, copies, space};
  Uploads uploads{storage, copies, space, blobs};
  Finder finder{storage, blobs, use_log};
  Publisher publisher{storage, space, blobs};
  Actions actions{storage, blobs, finder, publisher};
  Refs refs{storage, namespaces, space};
  Leases leases{storage.options.clock, storage.index.peers()
                                           ? Leases::Sharing::kWithPeers
                                           : Leases::Sharing::kAlone};
  Evictor evictor{storage, space, copies, uploads, use_log};
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_CACHE_H_
