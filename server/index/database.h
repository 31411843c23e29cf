// RocksDB with Abseil's types, and a way back from a full disk.
#ifndef HASRUN_SERVER_INDEX_DATABASE_H_
#define HASRUN_SERVER_INDEX_DATABASE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "server/index/rocks_index.h"
#include "server/index/schema.h"

namespace rocksdb {
class WriteBatch;
}  // namespace rocksdb

namespace hasrun {

class RocksInstance;

// Thread-safe.
class Database {
 public:
  // Keeps the database from being reopened.
  class Use {
   public:
    explicit Use(Database& database);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    // Not OK if the database couldn't be opened, and so can't be used.
    absl::Status status() const;
    RocksInstance* operator->() const;

   private:
    Database& database_;
  };

  // Changes that are applied together or not at all.
  class Batch {
   public:
    Batch(const Use& use, size_t expected_bytes);
    ~Batch();

    // Not for Family::kBlobs.
    void Put(Family family, absl::string_view key, absl::string_view value);
    void Delete(Family family, absl::string_view key);
    // An empty row deletes it.
    void SetBlobRow(const Digest& digest, absl::string_view row);
    bool empty() const;
    // Visible at once; durable after Sync.
    absl::Status Write();

   private:
    const Use& use_;
    std::unique_ptr<rocksdb::WriteBatch> batch_;
    std::vector<Digest> blobs_;
    absl::Status status_;
  };

  // Gets a key's position and its value, unless it is absent.
  using ValueVisitor =
      absl::FunctionRef<absl::Status(size_t, absl::string_view)>;
  // Gets a key without the prefix, and its value. Returns whether to go on.
  using RowVisitor = absl::FunctionRef<absl::StatusOr<bool>(absl::string_view,
                                                            absl::string_view)>;

  // A Use tells whether it could be opened.
  Database(std::string directory, const RocksIndexOptions& options);
  ~Database();

  absl::StatusOr<std::optional<std::string>> Get(Family family,
                                                 absl::string_view key);
  // A row of Family::kTables; the default if it is absent.
  template <typename Row>
  absl::StatusOr<Row> GetRow(absl::string_view key) {
    ASSIGN_OR_RETURN(const auto value, Get(Family::kTables, key));
    Row row;
    if (value) RETURN_IF_ERROR(Unpack(*value, row));
    return row;
  }
  // Visits in the order of `keys`. A small blob that is corrupt is absent.
  absl::Status GetMany(Family family, absl::Span<const std::string> keys,
                       ValueVisitor visit);
  // The same for Family::kBlobs, in any order.
  absl::Status GetBlobRows(absl::Span<const Digest> digests,
                           ValueVisitor visit);
  // Visits the keys with `prefix`, from `prefix` + `from` on, as they stood
  // when the scan began.
  absl::Status Scan(Family family, absl::string_view prefix,
                    absl::string_view from, RowVisitor visit);

  // As in Index.
  absl::Status Sync();
  absl::StatusOr<uint64_t> DiskBytes() const;
  absl::Status Compact(std::atomic<bool>* cancelled);
  absl::Status Recover();
  absl::Status CopyTo(const std::string& directory);
  std::map<std::string, uint64_t> Health();

 private:
  const std::string directory_;
  const RocksIndexOptions options_;
  // Changed only by Recover, while there is no use.
  absl::StatusOr<std::unique_ptr<RocksInstance>> instance_;
  absl::Mutex compacting_;
  absl::Mutex recovering_;
  absl::Time last_reopened_ ABSL_GUARDED_BY(recovering_);
  absl::Mutex mutex_;
  int uses_ ABSL_GUARDED_BY(mutex_) = 0;
  bool reopening_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_DATABASE_H_
