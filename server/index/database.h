// RocksDB, tuned for the index, with Abseil's types and group commit.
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
class ColumnFamilyHandle;
class DB;
class WriteBatch;
}  // namespace rocksdb

namespace hasrun {

// Thread-safe.
class Database {
 public:
  // Changes that are applied together or not at all.
  class Batch {
   public:
    explicit Batch(const Database& database, size_t expected_bytes = 0);
    ~Batch();

    void Put(Family family, absl::string_view key, absl::string_view value);
    void Delete(Family family, absl::string_view key);
    bool empty() const;

   private:
    friend class Database;
    const Database& database_;
    std::unique_ptr<rocksdb::WriteBatch> batch_;
    absl::Status status_;
  };

  // Gets a key's position and its value, unless it is absent.
  using ValueVisitor =
      absl::FunctionRef<absl::Status(size_t, absl::string_view)>;
  // Gets a key without the prefix, and its value. Returns whether to go on.
  using RowVisitor = absl::FunctionRef<absl::StatusOr<bool>(absl::string_view,
                                                            absl::string_view)>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::string& directory, const RocksIndexOptions& options);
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
  // Visits the keys with `prefix`, from `prefix` + `from` on, as they stood
  // when the scan began.
  absl::Status Scan(Family family, absl::string_view prefix,
                    absl::string_view from, RowVisitor visit);

  // Visible at once; durable after Sync.
  absl::Status Write(Batch& batch);
  // Makes all earlier writes durable. Concurrent calls share one sync.
  absl::Status Sync() ABSL_LOCKS_EXCLUDED(sync_mutex_);

  // As in Index.
  absl::StatusOr<uint64_t> DiskBytes() const;
  absl::Status Compact();
  absl::Status Recover();
  absl::Status CopyTo(const std::string& directory);
  std::map<std::string, uint64_t> Health();

 private:
  Database() = default;
  rocksdb::ColumnFamilyHandle* handle(Family family) const {
    return handles_[static_cast<size_t>(family)];
  }

  std::string directory_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> handles_;

  absl::Mutex sync_mutex_;
  bool syncing_ ABSL_GUARDED_BY(sync_mutex_) = false;
  uint64_t synced_sequence_ ABSL_GUARDED_BY(sync_mutex_) = 0;
  // A log whose sync failed can't be trusted, even if the next one succeeds.
  absl::Status sync_failure_ ABSL_GUARDED_BY(sync_mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_DATABASE_H_
