#include "server/migrate.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "server/admin/migration.h"
#include "server/backends.h"
#include "server/blobs/bucket/bucket_blob_store.h"

namespace hasrun {
namespace {

constexpr absl::Duration kReportInterval = absl::Seconds(10);

absl::StatusOr<DataDirectory> OpenSource(const std::string& source,
                                         const std::string& target) {
  if (access((source + "/format").c_str(), F_OK) != 0 ||
      access((source + "/index/CURRENT").c_str(), F_OK) != 0) {
    return InvalidArgument(
        Quote(source),
        " holds no store; give --from the data directory of a single daemon");
  }
  if (std::error_code error;
      std::filesystem::equivalent(source, target, error)) {
    return InvalidArgument(
        "the old store is left as it is, so give --dir a new directory");
  }
  absl::StatusOr<DataDirectory> directory = DataDirectory::Open(source);
  if (!absl::IsAlreadyExists(directory.status())) return directory;
  return absl::AlreadyExistsError(
      absl::StrCat("a daemon is using ", Quote(source), "; stop it first"));
}

// Empty if it has none.
absl::StatusOr<std::string> BucketOf(Index& index) {
  ASSIGN_OR_RETURN(auto rows, index.ReadSettings(SettingsTable::kBucket));
  return rows[kBucketRow];
}

std::string Describe(const MigrationTally& tally, const StoreUsage& whole) {
  return absl::StrCat(tally.blobs, " of ", whole.blobs, " blobs, ",
                      tally.entries, " of ", whole.entries, " entries and ",
                      tally.refs, " refs; ", FormatSize(tally.copied_bytes),
                      " copied in this run");
}

absl::Status MigrateAndLog(Migration migration,
                           const std::string& source_name) {
  ASSIGN_OR_RETURN(const StoreUsage whole, migration.source.ReadUsage());
  absl::Time reported = absl::Now();
  migration.on_progress = [&](const MigrationTally& tally) {
    if (absl::Now() < reported + kReportInterval) return;
    reported = absl::Now();
    Log(Severity::kInfo, "so far, " + Describe(tally, whole));
  };
  RETURN_IF_ERROR(
      Annotate(Migrate(migration, source_name),
               "the migration is unfinished; run it again to go on"));
  const MigrationTally& tally = migration.tally;
  if (tally.damaged_blobs + tally.damaged_entries > 0) {
    Log(Severity::kWarning,
        absl::StrCat("damaged in the old store, and left out: blobs: ",
                     tally.damaged_blobs,
                     ", entries: ", tally.damaged_entries));
  }
  Log(Severity::kInfo, "migrated " + Describe(tally, whole));
  return absl::OkStatus();
}

}  // namespace

absl::Status MigrateStore(const std::string& source,
                          const DaemonOptions& options) {
  ASSIGN_OR_RETURN(const DataDirectory from,
                   OpenSource(source, options.directory));
  ASSIGN_OR_RETURN(const auto old_index, OpenIndex(from, {}, {}));
  ASSIGN_OR_RETURN(const auto old_rows,
                   old_index->ReadSettings(SettingsTable::kMigration));
  if (old_rows.contains(kUnfinishedRow)) {
    return FailedPrecondition("a migration into ", Quote(source),
                              " is unfinished; finish that first");
  }
  ASSIGN_OR_RETURN(const DataDirectory to,
                   DataDirectory::Open(options.directory));
  ASSIGN_OR_RETURN(const auto new_index,
                   OpenIndex(to, options.cache.eviction, options.backends));
  Migration migration{*old_index, dynamic_cast<IndexDetails&>(*old_index),
                      *new_index};

  Backends old_backends{.bucket = options.backends.bucket};
  ASSIGN_OR_RETURN(old_backends.bucket.uri, BucketOf(*old_index));
  old_backends.bucket.cache_bytes = UINT64_MAX;
  const absl::string_view old_bucket =
      absl::StripSuffix(old_backends.bucket.uri, "/");
  std::unique_ptr<BlobStore> old_blobs;
  std::unique_ptr<BlobStore> new_blobs;
  if (old_bucket.empty() ||
      old_bucket != absl::StripSuffix(options.backends.bucket.uri, "/")) {
    ASSIGN_OR_RETURN(old_blobs,
                     OpenBlobStore(*old_index, from, {}, old_backends));
    ASSIGN_OR_RETURN(new_blobs,
                     OpenBlobStore(*new_index, to, options.cache.eviction,
                                   options.backends));
    migration.source_blobs = old_blobs.get();
    migration.target_blobs = new_blobs.get();
  }

  ASSIGN_OR_RETURN(const bool needed, BeginMigration(*new_index, from.path()));
  if (needed) return MigrateAndLog(migration, from.path());
  Log(Severity::kInfo,
      "this migration has finished already; nothing that was stored since is "
      "copied");
  return absl::OkStatus();
}

}  // namespace hasrun
