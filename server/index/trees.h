// The references from a tree to its children, in the RocksDB index.
//
// Millions of them in one transaction would keep other writers waiting. So they
// are added in slices before the entry's transaction, and released in slices
// after it. A row of Table::kSlices stands for references that no entry has.
// Any may be released at any time: the entry's transaction does what is left.
#ifndef HASRUN_SERVER_INDEX_TREES_H_
#define HASRUN_SERVER_INDEX_TREES_H_

#include <string>
#include <vector>

#include "server/index/transaction.h"

namespace hasrun {

// About how many children one transaction deals with.
inline constexpr size_t kSliceChildren = 10'000;

struct Slice {
  const TreeChildren* tree = nullptr;
  uint64_t number = 0;

  absl::Span<const Digest> children() const;
};

std::vector<Slice> SlicesOf(absl::Span<const TreeChildren> trees);

// Whether the tree has its references to these children.
absl::StatusOr<bool> IsReferred(Transaction& change,
                                const std::string& namespace_name,
                                const Slice& slice);
// Gives it those, ahead of `entry`. The children must be loaded and stored.
void ReferAhead(Transaction& change, const std::string& namespace_name,
                const Slice& slice, const NewEntry& entry);

// As the methods of Transaction, and for the children too. The second may leave
// slices, which it adds to the transaction's `slices_left`.
absl::Status ReferToTree(Transaction& change, const std::string& namespace_name,
                         const TreeChildren& tree, absl::Time ends_holds_until);
absl::Status ReleaseTree(Transaction& change, const std::string& namespace_name,
                         const Digest& tree, absl::Time hold_until);

// The keys of some slices, such as a crash or a failed publish leaves.
absl::StatusOr<std::vector<std::string>> FindSlices(Database& database);
// Releases one transaction's worth of slices, and takes them out of `keys`.
absl::Status ReleaseSlices(Transaction& change, std::vector<std::string>& keys);
// Releases the slice of `tree` that has `child`, if there is one.
absl::Status ReleaseSliceWith(Transaction& change,
                              const std::string& namespace_name,
                              const Digest& tree, const Digest& child);

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_TREES_H_
