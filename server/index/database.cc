#include "server/index/database.h"

#include <rocksdb/utilities/checkpoint.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "common/files.h"
#include "server/index/instance.h"
#include "server/index/reclaim.h"

namespace hasrun {
namespace {

rocksdb::Slice ToSlice(absl::string_view bytes) {
  return {bytes.data(), bytes.size()};
}

absl::string_view ToView(const rocksdb::Slice& bytes) {
  return {bytes.data(), bytes.size()};
}

// The first key after all that start with `prefix`; empty if there is none.
std::string Successor(absl::string_view prefix) {
  std::string end(prefix);
  while (!end.empty() && end.back() == '\xff') end.pop_back();
  if (!end.empty()) ++end.back();
  return end;
}

absl::Status MultiGet(const Database::Use& use, Family family,
                      absl::Span<const rocksdb::Slice> keys,
                      Database::ValueVisitor visit) {
  // Bounds the memory that values pin.
  constexpr size_t kKeysAtOnce = 128;
  const size_t width = std::min(keys.size(), kKeysAtOnce);
  std::vector<rocksdb::PinnableSlice> values(width);
  std::vector<rocksdb::Status> statuses(width);
  rocksdb::ReadOptions options;
  // The kernel caches the files. With random keys a second copy is seldom hit,
  // costs more to keep than to read again, and pushes out the files' indexes.
  options.fill_cache = family == Family::kTables;
  for (size_t first = 0; first < keys.size(); first += width) {
    const size_t count = std::min(width, keys.size() - first);
    if (count == 1) {
      statuses[0] = use->db().Get(options, use->handle(family), keys[first],
                                  values.data());
    } else {
      use->db().MultiGet(options, use->handle(family), count, &keys[first],
                         values.data(), statuses.data());
    }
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

}  // namespace

Database::Use::Use(Database& database) : database_(database) {
  const absl::MutexLock lock(&database_.mutex_);
  database_.mutex_.Await(absl::Condition(
      +[](bool* reopening) { return !*reopening; }, &database_.reopening_));
  ++database_.uses_;
}

Database::Use::~Use() {
  const absl::MutexLock lock(&database_.mutex_);
  --database_.uses_;
}

absl::Status Database::Use::status() const {
  return database_.instance_.status();
}

RocksInstance* Database::Use::operator->() const {
  return database_.instance_->get();
}

Database::Batch::Batch(const Use& use, size_t expected_bytes)
    : use_(use),
      batch_(std::make_unique<rocksdb::WriteBatch>(expected_bytes)) {}

Database::Batch::~Batch() = default;

void Database::Batch::Put(Family family, absl::string_view key,
                          absl::string_view value) {
  status_.Update(FromRocks(
      batch_->Put(use_->handle(family), ToSlice(key), ToSlice(value))));
}

void Database::Batch::Delete(Family family, absl::string_view key) {
  status_.Update(FromRocks(batch_->Delete(use_->handle(family), ToSlice(key))));
}

void Database::Batch::SetBlobRow(const Digest& digest, absl::string_view row) {
  blobs_.push_back(digest);
  if (row.empty()) return Delete(Family::kBlobs, Pack(digest));
  Put(Family::kBlobs, Pack(digest), row);
}

bool Database::Batch::empty() const { return batch_->Count() == 0; }

absl::Status Database::Batch::Write() {
  RETURN_IF_ERROR(status_);
  absl::Status status = use_->Write(*batch_);
  for (const Digest& digest : blobs_) use_->blob_rows().Forget(digest);
  return status;
}

Database::Database(std::string directory, const RocksIndexOptions& options)
    : directory_(std::move(directory)),
      options_(options),
      instance_(RocksInstance::Open(directory_, options_)) {}

Database::~Database() = default;

absl::StatusOr<std::optional<std::string>> Database::Get(
    Family family, absl::string_view key) {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  std::string value;
  const rocksdb::Status status =
      use->db().Get({}, use->handle(family), ToSlice(key), &value);
  if (status.IsNotFound()) return std::nullopt;
  RETURN_IF_ERROR(FromRocks(status));
  return value;
}

absl::Status Database::GetMany(Family family,
                               absl::Span<const std::string> keys,
                               ValueVisitor visit) {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  return MultiGet(use, family, slices, visit);
}

absl::Status Database::GetBlobRows(absl::Span<const Digest> digests,
                                   ValueVisitor visit) {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  RowCache& cache = use->blob_rows();
  struct Unknown {
    size_t position;
    RowCache::Version version;
    bool found = false;
  };
  std::vector<Unknown> unknown;
  for (size_t i = 0; i < digests.size(); ++i) {
    RowCache::Row row;
    if (const auto version = cache.Find(digests[i], row)) {
      unknown.push_back({i, *version});
    } else if (!row.bytes().empty()) {
      RETURN_IF_ERROR(visit(i, row.bytes()));
    }
  }
  if (unknown.empty()) return absl::OkStatus();

  // In order, the keys that RocksDB takes together are mostly in one file.
  std::ranges::sort(unknown, [&](const Unknown& a, const Unknown& b) {
    return digests[a.position] < digests[b.position];
  });
  std::string packed;
  packed.reserve(unknown.size() * sizeof(Digest));
  for (const Unknown& blob : unknown)
    AppendDigest(digests[blob.position], packed);
  const size_t key_bytes = packed.size() / unknown.size();
  std::vector<rocksdb::Slice> keys(unknown.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = {&packed[i * key_bytes], key_bytes};
  }
  RETURN_IF_ERROR(
      MultiGet(use, Family::kBlobs, keys, [&](size_t i, absl::string_view row) {
        Unknown& blob = unknown[i];
        blob.found = true;
        cache.Keep(digests[blob.position], blob.version, row);
        return visit(blob.position, row);
      }));
  for (const Unknown& blob : unknown) {
    if (!blob.found) cache.Keep(digests[blob.position], blob.version, "");
  }
  return absl::OkStatus();
}

absl::Status Database::Scan(Family family, absl::string_view prefix,
                            absl::string_view from, RowVisitor visit) {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  const std::string end = Successor(prefix);
  const rocksdb::Slice end_slice = end;
  rocksdb::ReadOptions options;
  if (!end.empty()) options.iterate_upper_bound = &end_slice;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> row(
      use->db().NewIterator(options, use->handle(family)));
  for (row->Seek(absl::StrCat(prefix, from)); row->Valid(); row->Next()) {
    ASSIGN_OR_RETURN(
        const bool more,
        visit(ToView(row->key()).substr(prefix.size()), ToView(row->value())));
    if (!more) break;
  }
  return FromRocks(row->status());
}

absl::Status Database::Sync() {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  return use->Sync();
}

absl::StatusOr<uint64_t> Database::DiskBytes() const {
  return ShallowDiskBytes(directory_);
}

absl::Status Database::Compact(std::atomic<bool>* cancelled) {
  const absl::MutexLock turn(&compacting_);
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  RETURN_IF_ERROR(use->failure());
  RETURN_IF_ERROR(FromRocks(use->db().Flush({}, use->handles())));
  RETURN_IF_ERROR(
      ReclaimSmallBlobs(*this, 2 * BufferBytes(options_), cancelled));
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.canceled = cancelled;
  for (const Family family :
       {Family::kTables, Family::kEntries, Family::kBlobs}) {
    RETURN_IF_ERROR(FromRocks(use->db().CompactRange(
        options, use->handle(family), nullptr, nullptr)));
  }
  return absl::OkStatus();
}

absl::Status Database::Recover() {
  constexpr absl::Duration kPause = absl::Seconds(5);
  constexpr absl::Duration kWaitForUses = absl::Milliseconds(200);
  const absl::MutexLock turn(&recovering_);
  absl::Status failure =
      instance_.ok() ? (*instance_)->failure() : instance_.status();
  if (failure.ok() || absl::Now() < last_reopened_ + kPause) return failure;
  // Opening writes what the logs hold to new files.
  struct statvfs disk;
  if (statvfs(directory_.c_str(), &disk) == 0 &&
      disk.f_bavail * disk.f_frsize <
          std::min<uint64_t>(ShallowDiskBytes(directory_),
                             3 * BufferBytes(options_))) {
    return failure;
  }
  {
    // A use may begin another, so the wait for them all can't be endless.
    const absl::MutexLock lock(&mutex_);
    reopening_ = true;
    reopening_ = mutex_.AwaitWithTimeout(
        absl::Condition(
            +[](int* uses) { return *uses == 0; }, &uses_),
        kWaitForUses);
    if (!reopening_) return failure;
  }
  instance_ = failure;
  instance_ = RocksInstance::Open(directory_, options_);
  failure = instance_.ok() ? (*instance_)->failure() : instance_.status();
  last_reopened_ = absl::Now();
  const absl::MutexLock lock(&mutex_);
  reopening_ = false;
  return failure;
}

absl::Status Database::CopyTo(const std::string& directory) {
  const Use use(*this);
  RETURN_IF_ERROR(use.status());
  RETURN_IF_ERROR(use->failure());
  rocksdb::Checkpoint* checkpoint = nullptr;
  RETURN_IF_ERROR(
      FromRocks(rocksdb::Checkpoint::Create(&use->db(), &checkpoint)));
  return FromRocks(std::unique_ptr<rocksdb::Checkpoint>(checkpoint)
                       ->CreateCheckpoint(directory));
}

std::map<std::string, uint64_t> Database::Health() {
  std::map<std::string, uint64_t> gauges;
  const Use use(*this);
  if (!use.status().ok()) return gauges;
  for (const char* name :
       {"cur-size-all-mem-tables", "estimate-pending-compaction-bytes",
        "total-sst-files-size"}) {
    use->db().GetAggregatedIntProperty(absl::StrCat("rocksdb.", name),
                                       &gauges[name]);
  }
  for (const char* name :
       {"background-errors", "is-write-stopped", "actual-delayed-write-rate",
        "block-cache-usage", "num-running-compactions"}) {
    use->db().GetIntProperty(absl::StrCat("rocksdb.", name), &gauges[name]);
  }
  gauges["is-write-stopped"] |= use->failure().ok() ? 0 : 1;
  return gauges;
}

}  // namespace hasrun
