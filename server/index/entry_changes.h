// Adding and removing entries of the RocksDB index, with all of their rows.
#ifndef HASRUN_SERVER_INDEX_ENTRY_CHANGES_H_
#define HASRUN_SERVER_INDEX_ENTRY_CHANGES_H_

#include "server/index/index.h"
#include "server/index/transaction.h"
#include "server/index/trees.h"

namespace hasrun {

// Each does what the method of Index with its name does.
absl::StatusOr<AddEntryResult> AddEntry(Transaction& change, const Scope& scope,
                                        const NewEntry& entry);
absl::Status RemoveEntries(Transaction& change,
                           absl::Span<const LeavingEntry> entries,
                           Index::Removing which, absl::Time now);
absl::Status RecordConflict(Transaction& change, const EntryId& id);
absl::Status WithdrawBlob(Transaction& change, const StoredBlob& blob);

// Does one transaction's worth of AddEntry's work on trees ahead of it, and
// takes that out of `slices`. Returns some missing blobs, if it met any.
absl::StatusOr<std::vector<Digest>> PrepareEntry(Transaction& change,
                                                 const Scope& scope,
                                                 const NewEntry& entry,
                                                 std::vector<Slice>& slices);

// Writes the row, or deletes it if it has nothing left to say.
void PutStats(Transaction& change, const EntryId& id, const StatsRow& row);

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_ENTRY_CHANGES_H_
