#include "server/store.h"

#include "common/status.h"
#include "server/blobs/file_blob_store.h"
#include "server/blobs/sync.h"
#include "server/index/rocks_index.h"

namespace hasrun {

absl::StatusOr<std::unique_ptr<Store>> Store::Open(
    const std::string& directory, const CacheOptions& options) {
  ASSIGN_OR_RETURN(DataDirectory held, DataDirectory::Open(directory));
  const std::string path = held.path();
  std::unique_ptr<Store> store(new Store(std::move(held)));
  RETURN_IF_ERROR(MakeSyncedDirectory(path + "/index"));
  ASSIGN_OR_RETURN(
      store->index_,
      OpenRocksIndex(path + "/index",
                     {.store_bytes = options.eviction.max_size_bytes}));
  ASSIGN_OR_RETURN(store->blob_store_, OpenFileBlobStore(path));
  store->cache_ =
      std::make_unique<Cache>(*store->index_, *store->blob_store_, options);
  RETURN_IF_ERROR(store->cache_->namespaces.Load());
  return store;
}

Store::~Store() {
  if (cache_) cache_->use_log.Flush().IgnoreError();
}

}  // namespace hasrun
