#include "server/store.h"

#include <unistd.h>

#include "common/status.h"
#include "server/admin/migration.h"
#include "server/backends.h"
#include "server/blobs/sync.h"
#include "server/index/peers.h"

namespace hasrun {
namespace {

// Left by a daemon that stopped cleanly. Without it there may be stray files.
constexpr const char* kTidyMarker = "/tidy";

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& directory,
                                                   const CacheOptions& options,
                                                   const Backends& backends) {
  ASSIGN_OR_RETURN(DataDirectory held, DataDirectory::Open(directory));
  const std::string path = held.path();
  std::unique_ptr<Store> store(new Store(std::move(held)));
  ASSIGN_OR_RETURN(store->index_,
                   OpenIndex(store->directory_, options.eviction, backends));
  ASSIGN_OR_RETURN(const auto migration,
                   store->index_->ReadSettings(SettingsTable::kMigration));
  if (migration.contains(kUnfinishedRow)) {
    return FailedPrecondition(
        "a migration into this store is unfinished; run 'hasrund migrate' "
        "again");
  }
  ASSIGN_OR_RETURN(store->blob_store_,
                   OpenBlobStore(*store->index_, store->directory_,
                                 options.eviction, backends));
  CacheOptions timed = options;
  if (const Peers* peers = store->index_->peers()) {
    timed.clock = [peers] { return peers->Now(); };
  }
  store->cache_ = std::make_unique<Cache>(*store->index_, *store->blob_store_,
                                          std::move(timed));
  RETURN_IF_ERROR(store->cache_->namespaces.Load());
  RETURN_IF_ERROR(store->cache_->space.Measure().status());
  if (unlink((path + kTidyMarker).c_str()) == 0) {
    RETURN_IF_ERROR(SyncPath(path));
    store->cache_->copies.ExpectNoStrays();
  }
  store->housekeeper_ = std::make_unique<Housekeeper>(*store->cache_);
  return store;
}

Store::~Store() {
  if (!housekeeper_) return;
  housekeeper_.reset();
  const bool tidy = !cache_->copies.may_have_strays();
  cache_.reset();
  if (tidy) {
    hasrun::Open(directory_.path() + kTidyMarker, O_WRONLY | O_CREAT, 0600)
        .IgnoreError();
  }
}

}  // namespace hasrun
