#include "server/backends.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "common/status.h"
#include "common/text.h"
#include "server/blobs/bucket/bucket_blob_store.h"
#include "server/blobs/file_blob_store.h"
#include "server/blobs/sync.h"
#include "server/index/postgres/postgres_index.h"
#include "server/index/rocks_index.h"

namespace hasrun {
namespace {

BucketLedger LedgerIn(Index& index) {
  return {
      [&index] { return index.ReadSettings(SettingsTable::kBucket); },
      [&index](absl::string_view key, std::optional<absl::string_view> value) {
        return index.WriteSetting(SettingsTable::kBucket, key, value);
      }};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Index>> OpenIndex(
    const DataDirectory& directory, const EvictionOptions& eviction,
    const Backends& backends) {
  const std::string path = directory.path() + "/index";
  if (!backends.postgres.url.empty()) {
    if (access(path.c_str(), F_OK) != 0) {
      return OpenPostgresIndex(backends.postgres);
    }
    return FailedPrecondition(
        Quote(directory.path()),
        " has an index of its own, which would be ignored; give --dir a new "
        "directory, and move the results with 'hasrund migrate'");
  }
  RETURN_IF_ERROR(MakeSyncedDirectory(path));
  RocksIndexOptions options{.store_bytes = eviction.max_size_bytes};
  if (backends.index_memory_bytes > 0)
    options.memory_bytes = backends.index_memory_bytes;
  return OpenRocksIndex(path, options);
}

absl::StatusOr<std::unique_ptr<BlobStore>> OpenBlobStore(
    Index& index, const DataDirectory& directory,
    const EvictionOptions& eviction, const Backends& backends) {
  // In this order, since another daemon binds the index before it adds a blob.
  ASSIGN_OR_RETURN(const StoreUsage usage, index.ReadUsage());
  ASSIGN_OR_RETURN(const auto rows, LedgerIn(index).read());
  const auto bound = rows.find(kBucketRow);
  if (backends.bucket.uri.empty()) {
    if (bound == rows.end()) return OpenFileBlobStore(directory.path());
    return FailedPrecondition("this store's blobs are in ",
                              Quote(bound->second), "; give that as --bucket");
  }
  if (bound == rows.end() && usage.blob_store_bytes > 0) {
    return FailedPrecondition("this store's blobs are files in ",
                              Quote(directory.path()),
                              "; to move them, run 'hasrund migrate --from "
                              "THAT_DIR --dir NEW_DIR --bucket URI'");
  }
  BucketOptions options = backends.bucket;
  options.min_free_bytes = eviction.min_free_bytes;
  return OpenBucketBlobStore(directory.path(), options, LedgerIn(index));
}

absl::Status Adopt(const DaemonOptions& options) {
  constexpr size_t kCopiesTried = 1000;
  if (options.backends.bucket.uri.empty())
    return InvalidArgument("there is no bucket to adopt; give --bucket");
  ASSIGN_OR_RETURN(const DataDirectory directory,
                   DataDirectory::Open(options.directory));
  ASSIGN_OR_RETURN(
      const auto index,
      OpenIndex(directory, options.cache.eviction, options.backends));
  ASSIGN_OR_RETURN(const auto rows, LedgerIn(*index).read());
  if (!rows.contains(kBucketRow)) {
    return FailedPrecondition(
        "this index has never had a bucket, so nothing was changed; check "
        "--dir and the index");
  }
  std::vector<CopyName> copies;
  RETURN_IF_ERROR(index->ScanBlobs([&](const StoredBlob& blob) {
    if (blob.store == StoredBlob::Store::kBlobStore)
      copies.push_back({blob.digest, blob.copy_id});
    return copies.size() < kCopiesTried;
  }));
  RETURN_IF_ERROR(
      AdoptBucket(options.backends.bucket, LedgerIn(*index), copies));
  Log(Severity::kInfo, absl::StrCat(Quote(options.backends.bucket.uri),
                                    " is this index's now; start the daemon, "
                                    "and run 'hasrun admin check --repair'"));
  return absl::OkStatus();
}

}  // namespace hasrun
