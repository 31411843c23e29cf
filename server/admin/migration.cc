#include "server/admin/migration.h"

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr char kFinishedRow[] = "finished";
constexpr SettingsTable kTables[] = {SettingsTable::kNamespaces,
                                     SettingsTable::kTokens};

std::string WordFor(SettingsTable table, absl::string_view key) {
  return absl::StrCat(static_cast<int>(table), ":",
                      absl::BytesToHexString(key));
}

// Of an earlier run, those that the source has since evicted or replaced.
absl::Status RemoveOutdatedEntries(Migration& migration) {
  using Row = std::pair<EntryId, absl::Time>;
  const auto scan = [&](auto offer) {
    return migration.target.ScanStats(
        "", std::nullopt, [&](const EntryId& id, const EntryStats& stats) {
          return offer({id, stats.created});
        });
  };
  return InBatches<Row>(
      scan, [&](const std::vector<Row>& rows) -> absl::Status {
        std::vector<EntryId> ids;
        ids.reserve(rows.size());
        for (const auto& [id, created] : rows) ids.push_back(id);
        ASSIGN_OR_RETURN(const auto current, migration.source.ReadStats(ids));
        std::vector<LeavingEntry> leaving;
        for (size_t i = 0; i < rows.size(); ++i) {
          if (!current[i] || current[i]->created != rows[i].second)
            leaving.push_back({ids[i]});
        }
        if (leaving.empty()) return absl::OkStatus();
        ASSIGN_OR_RETURN(const Removal removal,
                         migration.target.RemoveEntries(
                             leaving, Index::Removing::kAny, absl::Now()));
        for (const StoredBlob& blob : removal.orphans) {
          if (migration.target_blobs == nullptr) break;
          RETURN_IF_ERROR(
              migration.target_blobs->Remove({blob.digest, blob.copy_id}));
        }
        return absl::OkStatus();
      });
}

// Makes the target agree with the source on the refs that `listed` has.
absl::Status MatchRefs(Migration& migration, Index& listed,
                       const std::string& namespace_name) {
  const auto scan = [&](auto offer) {
    return listed.ListRefs(namespace_name, "",
                           [&](const Ref& ref) { return offer(ref.name); });
  };
  return InBatches<std::string>(
      scan, [&](const std::vector<std::string>& names) -> absl::Status {
        ASSIGN_OR_RETURN(const auto wanted,
                         migration.source.ReadRefs(namespace_name, names));
        ASSIGN_OR_RETURN(const auto found,
                         migration.target.ReadRefs(namespace_name, names));
        std::vector<RefChange> changes;
        for (size_t i = 0; i < names.size(); ++i) {
          if (found[i] != wanted[i]) changes.push_back({found[i], wanted[i]});
        }
        if (&listed == &migration.source) migration.tally.refs += names.size();
        migration.on_progress(migration.tally);
        return changes.empty()
                   ? absl::OkStatus()
                   : migration.target.SwapRefs(namespace_name, changes);
      });
}

absl::Status MigrateRefs(Migration& migration) {
  for (Index* listed : {&migration.target, &migration.source}) {
    ASSIGN_OR_RETURN(const auto namespaces, listed->ListUsage());
    for (const auto& [name, usage] : namespaces)
      RETURN_IF_ERROR(MatchRefs(migration, *listed, name));
  }
  return absl::OkStatus();
}

// A token that was revoked since an earlier run goes, but not those in `own`.
absl::Status MigrateSettings(Migration& migration, SettingsTable table,
                             const std::set<std::string>& own) {
  ASSIGN_OR_RETURN(const auto wanted, migration.source.ReadSettings(table));
  ASSIGN_OR_RETURN(const auto found, migration.target.ReadSettings(table));
  for (const auto& [key, value] : found) {
    if (wanted.contains(key) || own.contains(WordFor(table, key))) continue;
    RETURN_IF_ERROR(migration.target.WriteSetting(table, key, std::nullopt));
  }
  for (const auto& [key, value] : wanted) {
    if (found.contains(key) && found.at(key) == value) continue;
    RETURN_IF_ERROR(migration.target.WriteSetting(table, key, value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> BeginMigration(Index& target,
                                    const std::string& source_name) {
  ASSIGN_OR_RETURN(auto rows, target.ReadSettings(SettingsTable::kMigration));
  if (rows.contains(kUnfinishedRow)) return true;
  if (rows[kFinishedRow] == source_name) return false;
  ASSIGN_OR_RETURN(const auto usage, target.ListUsage());
  if (!usage.empty()) {
    return FailedPrecondition(
        "the new store holds results already, and nothing was changed; migrate "
        "into an empty one");
  }
  // Such as the token that `hasrund init` made.
  std::string own;
  for (const SettingsTable table : kTables) {
    ASSIGN_OR_RETURN(const auto settings, target.ReadSettings(table));
    for (const auto& [key, value] : settings)
      absl::StrAppend(&own, WordFor(table, key), " ");
  }
  RETURN_IF_ERROR(
      target.WriteSetting(SettingsTable::kMigration, kUnfinishedRow, own));
  return true;
}

absl::Status Migrate(Migration& migration, const std::string& source_name) {
  Index& target = migration.target;
  ASSIGN_OR_RETURN(auto rows, target.ReadSettings(SettingsTable::kMigration));
  RETURN_IF_ERROR(RemoveOutdatedEntries(migration));
  RETURN_IF_ERROR(Annotate(MigrateBlobs(migration), "copying blobs"));
  RETURN_IF_ERROR(Annotate(MigrateEntries(migration), "copying entries"));
  RETURN_IF_ERROR(Annotate(MigrateRefs(migration), "copying refs"));
  for (const SettingsTable table : kTables) {
    RETURN_IF_ERROR(MigrateSettings(migration, table,
                                    absl::StrSplit(rows[kUnfinishedRow], ' ')));
  }
  if (migration.target_blobs == nullptr) {
    // The first daemon of either index then stamps the bucket as its own.
    RETURN_IF_ERROR(MigrateSettings(migration, SettingsTable::kBucket, {}));
  }
  RETURN_IF_ERROR(target.WriteSetting(SettingsTable::kMigration, kFinishedRow,
                                      source_name));
  return target.WriteSetting(SettingsTable::kMigration, kUnfinishedRow,
                             std::nullopt);
}

}  // namespace hasrun
