#include "server/index/instance.h"

#include <rocksdb/cache.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <type_traits>

#include "common/limits.h"
#include "common/text.h"
#include "server/index/ordered_renames.h"

namespace hasrun {
namespace {

using limits::kKiB;
using limits::kMiB;

// How the memory is shared out. The cache of blobs' rows takes one share, as
// does that of Family::kTables. The guides are the indexes and filters of the
// other families' files, which take 2 or 3 bytes a row.
constexpr size_t kBufferShares = 4;
constexpr size_t kGuideShares = 18;
constexpr size_t kShares = 2 + kBufferShares + kGuideShares;

// Debian's RocksDB aborts if it can't write its own log file. Its errors reach
// our log as statuses.
class NoLogger final : public rocksdb::Logger {
 public:
  NoLogger() : Logger(rocksdb::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::ColumnFamilyOptions FamilyOptions(
    Family family, size_t buffer_bytes, size_t share_bytes,
    const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::ColumnFamilyOptions options;
  options.write_buffer_size = std::min(buffer_bytes, share_bytes);
  options.max_write_buffer_number = 3;
  options.target_file_size_base = buffer_bytes;
  options.max_bytes_for_level_base = 4 * buffer_bytes;
  options.max_compaction_bytes = 3 * buffer_bytes;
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
  } else {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.data_block_index_type =
        rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
    table.block_restart_interval = 4;
    table.checksum = rocksdb::kXXH3;
  }
  if (family == Family::kTables) {
    // It has ten times the rows, and no lookup reads it.
    table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    table.partition_filters = true;
    table.pin_l0_filter_and_index_blocks_in_cache = false;
  }
  if (family == Family::kEntries || family == Family::kBlobs) {
    options.memtable_whole_key_filtering = true;
    options.memtable_prefix_bloom_size_ratio = 0.02;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::DBOptions DatabaseOptions(size_t buffer_bytes, size_t share_bytes) {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  // Bounds the replay after a crash.
  options.max_total_wal_size = std::min(2 * buffer_bytes, 64 * kMiB);
  options.db_write_buffer_size = kBufferShares * share_bytes;
  options.max_open_files = 4096;
  options.skip_stats_update_on_db_open = true;
  options.max_file_opening_threads = 2;
  options.max_background_jobs = 4;
  options.allow_concurrent_memtable_write = false;
  options.allow_fallocate = false;
  options.bytes_per_sync = kMiB;
  // RocksDB refuses to open if a power cut tore the end of its manifest. This
  // has it write a new one for each change, and switch to that atomically.
  options.max_manifest_file_size = 0;
  [](auto& all) {
    if constexpr (requires { all.max_manifest_space_amp_pct; }) {
      all.max_manifest_space_amp_pct = 0;
    }
  }(options);
  options.info_log = std::make_shared<NoLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

}  // namespace

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = absl::StrCat("the index: ", status.ToString());
  if (status.IsNoSpace()) {
    return absl::ResourceExhaustedError(
        "the cache's disk is full; free some of it");
  }
  if (status.IsManualCompactionPaused()) return absl::CancelledError(message);
  if (status.IsCorruption()) return absl::DataLossError(message);
  return absl::InternalError(message);
}

// Logs and compactions need room beside the data, so a small store gets small
// buffers and files.
size_t BufferBytes(const RocksIndexOptions& options) {
  if (options.store_bytes == 0) return 64 * kMiB;
  return std::clamp<uint64_t>(options.store_bytes / 128, 64 * kKiB, 64 * kMiB);
}

class RocksInstance::Dropper final : public rocksdb::CompactionFilter {
 public:
  void Set(std::vector<std::string> keys) {
    const absl::MutexLock lock(&mutex_);
    keys_ = std::move(keys);
  }

  const char* Name() const override { return "hasrun.Dropper"; }
  bool Filter(int /*level*/, const rocksdb::Slice& key,
              const rocksdb::Slice& /*value*/, std::string* /*new_value*/,
              bool* /*value_changed*/) const override {
    const absl::MutexLock lock(&mutex_);
    return std::ranges::binary_search(keys_, key.ToString());
  }

 private:
  mutable absl::Mutex mutex_;
  std::vector<std::string> keys_ ABSL_GUARDED_BY(mutex_);
};

class RocksInstance::Watcher final : public rocksdb::EventListener {
 public:
  explicit Watcher(RocksInstance& instance) : instance_(instance) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    instance_.Note(*error).IgnoreError();
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/,
                            rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }

 private:
  RocksInstance& instance_;
};

RocksInstance::RocksInstance(size_t row_cache_bytes)
    : blob_rows_(row_cache_bytes),
      dropper_(std::make_unique<Dropper>()),
      env_(NewEnvWithOrderedRenames()) {}

absl::StatusOr<std::unique_ptr<RocksInstance>> RocksInstance::Open(
    const std::string& directory, const RocksIndexOptions& options) {
  const size_t buffer_bytes = BufferBytes(options);
  const size_t share_bytes = options.memory_bytes / kShares;
  const auto tables_cache = rocksdb::NewLRUCache(share_bytes, 2);
  const auto guide_cache = rocksdb::NewLRUCache(kGuideShares * share_bytes, 4);
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  for (const char* name : {"default", "entries", "blobs", "small_blobs"}) {
    const auto family = static_cast<Family>(families.size());
    families.emplace_back(
        name,
        FamilyOptions(family, buffer_bytes, share_bytes,
                      family == Family::kTables ? tables_cache : guide_cache));
  }
  std::unique_ptr<RocksInstance> instance(new RocksInstance(share_bytes));
  families[static_cast<size_t>(Family::kSmallBlobs)].options.compaction_filter =
      instance->dropper_.get();
  rocksdb::DBOptions settings = DatabaseOptions(buffer_bytes, share_bytes);
  settings.env = instance->env_.get();
  settings.listeners.push_back(std::make_shared<Watcher>(*instance));
  // RocksDB 11 gives only a unique_ptr, and Debian's only a plain pointer.
  std::conditional_t<ROCKSDB_MAJOR >= 10, std::unique_ptr<rocksdb::DB>,
                     rocksdb::DB*>
      db = nullptr;
  absl::Status status = instance->Note(rocksdb::DB::Open(
      settings, directory, families, &instance->handles_, &db));
  if (absl::IsResourceExhausted(status) &&
      rocksdb::DB::OpenForReadOnly(settings, directory, families,
                                   &instance->handles_, &db)
          .ok()) {
    status = absl::OkStatus();
  }
  RETURN_IF_ERROR(Annotate(status, "opening ", Quote(directory)));
  instance->db_ = std::unique_ptr<rocksdb::DB>(std::move(db));  // NOLINT
  return instance;
}

RocksInstance::~RocksInstance() {
  if (!db_) return;
  // Spares the next start a replay. If it fails, the log still has it all.
  if (failure().ok()) db_->Flush({}, handles_).PermitUncheckedError();
  for (rocksdb::ColumnFamilyHandle* family : handles_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

absl::Status RocksInstance::failure() const {
  const absl::MutexLock lock(&mutex_);
  return failure_;
}

absl::Status RocksInstance::Note(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const absl::MutexLock lock(&mutex_);
  failure_.Update(FromRocks(status));
  return failure_;
}

absl::Status RocksInstance::Write(rocksdb::WriteBatch& batch) {
  RETURN_IF_ERROR(failure());
  return Note(db_->Write({}, &batch));
}

absl::Status RocksInstance::DropSmallBlobs(const std::string& first,
                                           const std::string& last,
                                           std::vector<std::string> keys,
                                           std::atomic<bool>* cancelled) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction =
      rocksdb::BottommostLevelCompaction::kForceOptimized;
  options.canceled = cancelled;
  const rocksdb::Slice begin = first;
  const rocksdb::Slice end = last;
  dropper_->Set(std::move(keys));
  const rocksdb::Status status =
      db_->CompactRange(options, handle(Family::kSmallBlobs), &begin, &end);
  dropper_->Set({});
  return FromRocks(status);
}

absl::Status RocksInstance::Sync() {
  const uint64_t needed = db_->GetLatestSequenceNumber();
  {
    const absl::MutexLock lock(&mutex_);
    const auto may_go_on = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return !syncing_ || synced_sequence_ >= needed;
    };
    mutex_.Await(absl::Condition(&may_go_on));
    if (synced_sequence_ >= needed) return absl::OkStatus();
    RETURN_IF_ERROR(failure_);
    syncing_ = true;
  }
  const uint64_t covered = db_->GetLatestSequenceNumber();
  absl::Status status = Note(db_->SyncWAL());
  const absl::MutexLock lock(&mutex_);
  syncing_ = false;
  if (status.ok()) synced_sequence_ = covered;
  return status;
}

}  // namespace hasrun
