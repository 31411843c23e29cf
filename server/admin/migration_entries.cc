#include <algorithm>
#include <atomic>
#include <optional>
#include <set>

#include "common/parallel.h"
#include "common/status.h"
#include "server/admin/migration.h"

namespace hasrun {
namespace {

// They share their syncs.
constexpr size_t kEntriesAtOnce = 16;

using Row = std::pair<EntryId, EntryStats>;

// An entry takes one watch list when it is added, and another each time that it
// is offered again. These are the offers.
std::vector<NewEntry> OffersOf(const Row& row, EntryLinks links) {
  const auto& [id, stats] = row;
  const NewEntry bare{.fingerprint = id.fingerprint,
                      .space = id.space,
                      .created = stats.created,
                      .cost = stats.cost,
                      .size_bytes = stats.size_bytes,
                      .ends_holds_until = kAwaitingEntry};
  std::set<EntryKey> other_keys(links.keys.begin(), links.keys.end());
  other_keys.erase(kConflictKey);
  std::vector<NewEntry> offers;
  for (const auto& [list, values] : links.watches) {
    NewEntry& offer = offers.emplace_back(bare);
    offer.watch_list = list;
    for (const Hash& value : values) {
      offer.keys.push_back({EntryKey::Role::kWatch, value});
      other_keys.erase(offer.keys.back());
    }
  }
  if (offers.empty() || std::ranges::count(other_keys, EntryKey::Role::kWatch,
                                           &EntryKey::role) > 0) {
    offers.insert(offers.begin(), bare);
  }
  NewEntry& first = offers.front();
  first.keys.insert(first.keys.end(), other_keys.begin(), other_keys.end());
  first.blobs = std::move(links.blobs);
  first.trees = std::move(links.trees);
  return offers;
}

// False if the target lacks a blob of it.
absl::StatusOr<bool> CopyEntry(Migration& migration, const Row& row,
                               const std::optional<EntryStats>& found) {
  const auto& [id, stats] = row;
  ASSIGN_OR_RETURN(EntryLinks links, migration.details.ReadLinks(id));
  std::vector<NewEntry> offers = OffersOf(row, std::move(links));
  // A lone offer is one transaction, and so was made whole or not at all.
  if (!found || offers.size() > 1) {
    RETURN_IF_ERROR(migration.source.ReadEntries(
        {id.namespace_name}, id.space, {id.fingerprint},
        [&](const EntryView* view) {
          if (view != nullptr)
            offers.front().encoded = std::string(view->encoded);
          return true;
        }));
    if (offers.front().encoded.empty()) return false;
    for (const NewEntry& offer : offers) {
      ASSIGN_OR_RETURN(const AddEntryResult result,
                       migration.target.AddEntry(
                           {id.namespace_name, {id.namespace_name}}, offer));
      if (result.missing.empty()) continue;
      if (migration.tally.damaged_blobs > 0) return false;
      return FailedPrecondition("the new store has lost ",
                                result.missing.front().ToString(),
                                "; stop its daemons, and run this again");
    }
  }
  for (uint64_t count = found ? found->conflicts : 0; count < stats.conflicts;
       ++count) {
    RETURN_IF_ERROR(migration.target.RecordConflict(id));
  }
  return true;
}

absl::Status CopyBatch(Migration& migration, const std::vector<Row>& rows) {
  std::vector<EntryId> ids;
  ids.reserve(rows.size());
  for (const auto& [id, stats] : rows) ids.push_back(id);
  ASSIGN_OR_RETURN(const auto found, migration.target.ReadStats(ids));
  std::atomic<uint64_t> left_out = 0;
  RETURN_IF_ERROR(
      ParallelFor(rows.size(), kEntriesAtOnce, [&](size_t i) -> absl::Status {
        ASSIGN_OR_RETURN(const bool copied,
                         CopyEntry(migration, rows[i], found[i]));
        if (!copied) ++left_out;
        return absl::OkStatus();
      }));

  std::vector<EntryUse> uses;
  std::vector<EntryId> to_pin;
  std::vector<EntryId> to_unpin;
  for (size_t i = 0; i < rows.size(); ++i) {
    const EntryStats& wanted = rows[i].second;
    const EntryStats has =
        found[i].value_or(EntryStats{.last_used = wanted.created});
    if (wanted.hits > has.hits || wanted.last_used > has.last_used ||
        wanted.kept_until > has.kept_until) {
      uses.push_back({ids[i], wanted.hits - std::min(wanted.hits, has.hits),
                      wanted.last_used, wanted.kept_until});
    }
    if (wanted.pinned != has.pinned)
      (wanted.pinned ? to_pin : to_unpin).push_back(ids[i]);
  }
  if (!uses.empty()) RETURN_IF_ERROR(migration.target.RecordUses(uses));
  if (!to_pin.empty())
    RETURN_IF_ERROR(migration.target.SetPinned(to_pin, true));
  if (!to_unpin.empty())
    RETURN_IF_ERROR(migration.target.SetPinned(to_unpin, false));
  migration.tally.entries += rows.size() - left_out;
  migration.tally.damaged_entries += left_out;
  migration.on_progress(migration.tally);
  return absl::OkStatus();
}

}  // namespace

absl::Status MigrateEntries(Migration& migration) {
  const auto scan = [&](auto offer) {
    return migration.source.ScanStats(
        "", std::nullopt, [&](const EntryId& id, const EntryStats& stats) {
          return offer({id, stats});
        });
  };
  return InBatches<Row>(scan, [&](const std::vector<Row>& rows) {
    return CopyBatch(migration, rows);
  });
}

}  // namespace hasrun
