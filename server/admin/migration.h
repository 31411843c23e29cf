// Copying a whole store into another, whatever each is kept in.
#ifndef HASRUN_SERVER_ADMIN_MIGRATION_H_
#define HASRUN_SERVER_ADMIN_MIGRATION_H_

#include <cstdint>
#include <functional>
#include <string>

#include "server/admin/batches.h"
#include "server/blobs/blob_store.h"
#include "server/index/index.h"
#include "server/index/index_details.h"

namespace hasrun {

// While SettingsTable::kMigration has this row, no daemon serves the store.
inline constexpr char kUnfinishedRow[] = "unfinished";

// What the target has so far, from this run or an earlier one.
struct MigrationTally {
  uint64_t blobs = 0;
  uint64_t entries = 0;
  uint64_t refs = 0;
  // By this run alone.
  uint64_t copied_bytes = 0;
  // Left out: what was damaged in the source, and the entries that need it.
  uint64_t damaged_blobs = 0;
  uint64_t damaged_entries = 0;
};

// Nothing else may be using either store.
struct Migration {
  Index& source;
  IndexDetails& details;
  Index& target;
  // Both null if the target takes over the source's bucket as it is.
  BlobStore* source_blobs = nullptr;
  BlobStore* target_blobs = nullptr;
  // Called often, from one thread.
  std::function<void(const MigrationTally&)> on_progress = [](const auto&) {};
  MigrationTally tally;
};

// Marks the target as unfinished. False if a migration from the source of this
// name has finished already. FailedPrecondition if it holds other results.
absl::StatusOr<bool> BeginMigration(Index& target,
                                    const std::string& source_name);

// Makes the target hold what the source does, and marks it as finished. It only
// reads the source, and keeps no place: after a kill it compares the two again,
// so the source may have been in use meanwhile.
absl::Status Migrate(Migration& migration, const std::string& source_name);

// The steps of that which come after the target has lost its outdated entries.
absl::Status MigrateBlobs(Migration& migration);
absl::Status MigrateEntries(Migration& migration);

// The hold of a blob whose entry is yet to come. It has ended already, so that
// a true hold outlasts it, but only a daemon would act on that.
inline constexpr absl::Time kAwaitingEntry = absl::FromUnixSeconds(1);

}  // namespace hasrun

#endif  // HASRUN_SERVER_ADMIN_MIGRATION_H_
