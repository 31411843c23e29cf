#ifndef HASRUN_SERVER_STORE_H_
#define HASRUN_SERVER_STORE_H_

#include <memory>
#include <string>
#include <utility>

#include "server/cache/cache.h"
#include "server/cache/housekeeper.h"
#include "server/data_directory.h"
#include "server/options.h"

namespace hasrun {

// The cache of one daemon. By default all of it is in the data directory:
// RocksDB for its index, files for its blobs.
class Store {
 public:
  // Fails as DataDirectory::Open does. Scans nothing.
  static absl::StatusOr<std::unique_ptr<Store>> Open(
      const std::string& directory, const CacheOptions& options,
      const Backends& backends = {});
  ~Store();

  Cache& cache() { return *cache_; }

 private:
  explicit Store(DataDirectory directory) : directory_(std::move(directory)) {}

  DataDirectory directory_;
  std::unique_ptr<Index> index_;
  std::unique_ptr<BlobStore> blob_store_;
  std::unique_ptr<Cache> cache_;
  std::unique_ptr<Housekeeper> housekeeper_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_STORE_H_
