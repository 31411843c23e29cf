// One opening of the RocksDB database, tuned for the index.
#ifndef HASRUN_SERVER_INDEX_INSTANCE_H_
#define HASRUN_SERVER_INDEX_INSTANCE_H_

#include <rocksdb/db.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/index/rocks_index.h"
#include "server/index/row_cache.h"
#include "server/index/schema.h"

namespace hasrun {

absl::Status FromRocks(const rocksdb::Status& status);

// The size of each of the database's buffers and files.
size_t BufferBytes(const RocksIndexOptions& options);

// After its first failed write it takes no more. RocksDB's own way back from
// that leaves some releases with a log that can't be written, and a log whose
// sync failed can't be trusted, so the way back is a new instance. Thread-safe.
class RocksInstance {
 public:
  // If the disk is full, it can only be read.
  static absl::StatusOr<std::unique_ptr<RocksInstance>> Open(
      const std::string& directory, const RocksIndexOptions& options);
  ~RocksInstance();

  rocksdb::DB& db() const { return *db_; }
  const std::vector<rocksdb::ColumnFamilyHandle*>& handles() const {
    return handles_;
  }
  rocksdb::ColumnFamilyHandle* handle(Family family) const {
    return handles_[static_cast<size_t>(family)];
  }

  RowCache& blob_rows() { return blob_rows_; }

  // Why it takes no writes, if it doesn't.
  absl::Status failure() const;
  absl::Status Write(rocksdb::WriteBatch& batch);
  // Makes all earlier writes durable. Concurrent calls share one sync.
  absl::Status Sync();
  // Rewrites the files with the small blobs from `first` to `last`, without
  // those with the sorted `keys`.
  absl::Status DropSmallBlobs(const std::string& first, const std::string& last,
                              std::vector<std::string> keys,
                              std::atomic<bool>* cancelled);

 private:
  class Dropper;
  class Watcher;
  explicit RocksInstance(size_t row_cache_bytes);
  absl::Status Note(const rocksdb::Status& status);

  RowCache blob_rows_;
  mutable absl::Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  bool syncing_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t synced_sequence_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unique_ptr<Dropper> dropper_;
  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> handles_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_INSTANCE_H_
