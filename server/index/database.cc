#include "server/index/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"

namespace hasrun {
namespace {

using limits::kKiB;
using limits::kMiB;

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = absl::StrCat("the index: ", status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message);
  if (status.IsCorruption()) return absl::DataLossError(message);
  return absl::InternalError(message);
}

rocksdb::Slice ToSlice(absl::string_view bytes) {
  return {bytes.data(), bytes.size()};
}

absl::string_view ToView(const rocksdb::Slice& bytes) {
  return {bytes.data(), bytes.size()};
}

// Logs and compactions need room beside the data, so a small store gets small
// buffers and files.
size_t BufferBytes(const RocksIndexOptions& options) {
  if (options.store_bytes == 0) return 64 * kMiB;
  return std::clamp<uint64_t>(options.store_bytes / 128, 64 * kKiB, 64 * kMiB);
}

rocksdb::ColumnFamilyOptions FamilyOptions(
    Family family, size_t buffer_bytes,
    const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::ColumnFamilyOptions options;
  options.write_buffer_size = buffer_bytes;
  options.max_write_buffer_number = 3;
  options.target_file_size_base = buffer_bytes;
  options.max_bytes_for_level_base = 4 * buffer_bytes;
  options.max_compaction_bytes = 4 * buffer_bytes;
  options.level_compaction_dynamic_level_bytes = true;
  // Rows are mostly hashes.
  options.compression = rocksdb::kNoCompression;

  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;
  table.block_cache = cache;
  // So that memory doesn't grow with the index, nor start-up read its filters.
  table.cache_index_and_filter_blocks = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  if (family == Family::kSmallBlobs) {
    // Digests guard these bytes. With a checksum, one altered blob would fail
    // every compaction of its file, and so stop all writes.
    table.checksum = rocksdb::kNoChecksum;
    table.block_size = 16 * kKiB;
  } else {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.data_block_index_type =
        rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
    table.block_restart_interval = 4;
  }
  if (family == Family::kEntries || family == Family::kBlobs) {
    options.memtable_whole_key_filtering = true;
    options.memtable_prefix_bloom_size_ratio = 0.02;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::DBOptions DatabaseOptions(size_t buffer_bytes) {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  // Bounds the replay after a crash.
  options.max_total_wal_size = 2 * buffer_bytes;
  options.max_open_files = 4096;
  options.skip_stats_update_on_db_open = true;
  options.max_file_opening_threads = 2;
  options.max_background_jobs = 4;
  options.allow_concurrent_memtable_write = false;
  options.allow_fallocate = false;
  options.bytes_per_sync = kMiB;
  options.max_manifest_file_size = std::max(buffer_bytes / 4, 64 * kKiB);
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.max_log_file_size = std::min(buffer_bytes, kMiB);
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

// The first key after all that start with `prefix`; empty if there is none.
std::string Successor(absl::string_view prefix) {
  std::string end(prefix);
  while (!end.empty() && end.back() == '\xff') end.pop_back();
  if (!end.empty()) ++end.back();
  return end;
}

}  // namespace

Database::Batch::Batch(const Database& database, size_t expected_bytes)
    : database_(database),
      batch_(std::make_unique<rocksdb::WriteBatch>(expected_bytes)) {}

Database::Batch::~Batch() = default;

void Database::Batch::Put(Family family, absl::string_view key,
                          absl::string_view value) {
  status_.Update(FromRocks(
      batch_->Put(database_.handle(family), ToSlice(key), ToSlice(value))));
}

void Database::Batch::Delete(Family family, absl::string_view key) {
  status_.Update(
      FromRocks(batch_->Delete(database_.handle(family), ToSlice(key))));
}

bool Database::Batch::empty() const { return batch_->Count() == 0; }

absl::StatusOr<std::unique_ptr<Database>> Database::Open(
    const std::string& directory, const RocksIndexOptions& options) {
  const size_t buffer_bytes = BufferBytes(options);
  const auto cache = rocksdb::NewLRUCache(options.cache_bytes, 4);
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  for (const char* name : {"default", "entries", "blobs", "small_blobs"}) {
    const auto family = static_cast<Family>(families.size());
    families.emplace_back(name, FamilyOptions(family, buffer_bytes, cache));
  }
  std::unique_ptr<Database> database(new Database);
  database->directory_ = directory;
  rocksdb::DB* db = nullptr;
  RETURN_IF_ERROR(Annotate(
      FromRocks(rocksdb::DB::Open(DatabaseOptions(buffer_bytes), directory,
                                  families, &database->handles_, &db)),
      "opening ", Quote(directory)));
  database->db_.reset(db);
  return database;
}

Database::~Database() {
  if (!db_) return;
  // Spares the next start a replay. If it fails, the log still has it all.
  db_->Flush({}, handles_).PermitUncheckedError();
  for (rocksdb::ColumnFamilyHandle* family : handles_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

absl::StatusOr<std::optional<std::string>> Database::Get(
    Family family, absl::string_view key) {
  std::string value;
  const rocksdb::Status status =
      db_->Get({}, handle(family), ToSlice(key), &value);
  if (status.IsNotFound()) return std::nullopt;
  RETURN_IF_ERROR(FromRocks(status));
  return value;
}

absl::Status Database::GetMany(Family family,
                               absl::Span<const std::string> keys,
                               ValueVisitor visit) {
  // Bounds the memory that values pin.
  constexpr size_t kKeysAtOnce = 128;
  const size_t width = std::min(keys.size(), kKeysAtOnce);
  std::vector<rocksdb::Slice> slices(width);
  std::vector<rocksdb::PinnableSlice> values(width);
  std::vector<rocksdb::Status> statuses(width);
  rocksdb::ReadOptions options;
  // The kernel caches these bytes; here they would push out the rows.
  options.fill_cache = family != Family::kSmallBlobs;
  for (size_t first = 0; first < keys.size(); first += width) {
    const size_t count = std::min(width, keys.size() - first);
    std::copy_n(&keys[first], count, slices.begin());
    db_->MultiGet(options, handle(family), count, slices.data(), values.data(),
                  statuses.data());
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].ok()) {
        RETURN_IF_ERROR(visit(first + i, ToView(values[i])));
      } else if (!statuses[i].IsNotFound() && !(family == Family::kSmallBlobs &&
                                                statuses[i].IsCorruption())) {
        return FromRocks(statuses[i]);
      }
      values[i].Reset();
    }
  }
  return absl::OkStatus();
}

absl::Status Database::Scan(Family family, absl::string_view prefix,
                            absl::string_view from, RowVisitor visit) {
  const std::string end = Successor(prefix);
  const rocksdb::Slice end_slice = end;
  rocksdb::ReadOptions options;
  if (!end.empty()) options.iterate_upper_bound = &end_slice;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> row(
      db_->NewIterator(options, handle(family)));
  for (row->Seek(absl::StrCat(prefix, from)); row->Valid(); row->Next()) {
    ASSIGN_OR_RETURN(
        const bool more,
        visit(ToView(row->key()).substr(prefix.size()), ToView(row->value())));
    if (!more) break;
  }
  return FromRocks(row->status());
}

absl::Status Database::Write(Batch& batch) {
  RETURN_IF_ERROR(batch.status_);
  return FromRocks(db_->Write({}, batch.batch_.get()));
}

absl::Status Database::Sync() {
  const uint64_t needed = db_->GetLatestSequenceNumber();
  {
    const absl::MutexLock lock(&sync_mutex_);
    const auto may_go_on = [&]() ABSL_SHARED_LOCKS_REQUIRED(sync_mutex_) {
      return !syncing_ || synced_sequence_ >= needed;
    };
    sync_mutex_.Await(absl::Condition(&may_go_on));
    if (synced_sequence_ >= needed) return absl::OkStatus();
    RETURN_IF_ERROR(sync_failure_);
    syncing_ = true;
  }
  const uint64_t covered = db_->GetLatestSequenceNumber();
  absl::Status status = FromRocks(db_->SyncWAL());
  const absl::MutexLock lock(&sync_mutex_);
  syncing_ = false;
  sync_failure_ = status;
  if (status.ok()) synced_sequence_ = covered;
  return status;
}

absl::StatusOr<uint64_t> Database::DiskBytes() const {
  ASSIGN_OR_RETURN(const auto names, ListDirectory(directory_));
  uint64_t total = 0;
  for (const std::string& name : names) {
    struct stat status;
    // RocksDB may have deleted the file since.
    if (stat(absl::StrCat(directory_, "/", name).c_str(), &status) == 0) {
      total += status.st_blocks * uint64_t{512};
    }
  }
  return total;
}

absl::Status Database::Compact() {
  RETURN_IF_ERROR(FromRocks(db_->Flush({}, handles_)));
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  for (rocksdb::ColumnFamilyHandle* family : handles_) {
    RETURN_IF_ERROR(
        FromRocks(db_->CompactRange(options, family, nullptr, nullptr)));
  }
  return absl::OkStatus();
}

absl::Status Database::Recover() {
  // After an error, this writes all that is in memory to new files and starts a
  // new log.
  RETURN_IF_ERROR(FromRocks(db_->Resume()));
  {
    const absl::MutexLock lock(&sync_mutex_);
    if (sync_failure_.ok()) return absl::OkStatus();
  }
  RETURN_IF_ERROR(FromRocks(db_->Flush({}, handles_)));
  const absl::MutexLock lock(&sync_mutex_);
  sync_failure_ = absl::OkStatus();
  return absl::OkStatus();
}

absl::Status Database::CopyTo(const std::string& directory) {
  rocksdb::Checkpoint* checkpoint = nullptr;
  RETURN_IF_ERROR(
      FromRocks(rocksdb::Checkpoint::Create(db_.get(), &checkpoint)));
  return FromRocks(std::unique_ptr<rocksdb::Checkpoint>(checkpoint)
                       ->CreateCheckpoint(directory));
}

std::map<std::string, uint64_t> Database::Health() {
  std::map<std::string, uint64_t> gauges;
  for (const char* name :
       {"cur-size-all-mem-tables", "estimate-pending-compaction-bytes",
        "total-sst-files-size"}) {
    db_->GetAggregatedIntProperty(absl::StrCat("rocksdb.", name),
                                  &gauges[name]);
  }
  for (const char* name :
       {"background-errors", "is-write-stopped", "actual-delayed-write-rate",
        "block-cache-usage", "num-running-compactions"}) {
    db_->GetIntProperty(absl::StrCat("rocksdb.", name), &gauges[name]);
  }
  return gauges;
}

}  // namespace hasrun
