// Choosing entries as an operator describes them.
#ifndef HASRUN_SERVER_ADMIN_SELECTION_H_
#define HASRUN_SERVER_ADMIN_SELECTION_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "hasrun/v1/admin.pb.h"
#include "server/cache/cache.h"

namespace hasrun {

// The most that one answer lists.
inline constexpr int kListedItems = 500;

inline int PageSize(uint32_t asked) {
  return asked == 0 ? 100
                    : static_cast<int>(std::min<uint32_t>(asked, kListedItems));
}

// Whether whoever asked for some long work has gone.
using Cancelled = std::function<bool()>;

struct Selection {
  // Empty for all.
  std::string namespace_name;
  v1::Selector selector;

  // Whether it has no condition but the namespace.
  bool IsOpen() const;
};

// Gets an entry, and returns whether to go on.
using SelectionVisitor =
    absl::FunctionRef<absl::StatusOr<bool>(const EntryId&, const EntryStats&)>;

// Visits the chosen entries in a fixed order, from the one after `after`.
// Before it visits any: InvalidArgument if a prefix is malformed or fits
// several fingerprints, NotFound if it fits none.
absl::Status Select(Cache& cache, const Selection& selection,
                    const std::optional<EntryId>& after,
                    const Cancelled& cancelled, SelectionVisitor visit);

// Nothing if the entry is gone.
absl::StatusOr<std::optional<v1::Entry>> ReadEntry(Index& index,
                                                   const EntryId& id);

absl::Status Summarize(Index& index, const EntryId& id, const EntryStats& stats,
                       v1::EntrySummary& summary);

}  // namespace hasrun

#endif  // HASRUN_SERVER_ADMIN_SELECTION_H_
