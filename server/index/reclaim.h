#ifndef HASRUN_SERVER_INDEX_RECLAIM_H_
#define HASRUN_SERVER_INDEX_RECLAIM_H_

#include <atomic>

#include "server/index/database.h"

namespace hasrun {

// Rewrites the files of Family::kSmallBlobs that hold dead blobs, about
// `slice_bytes` of them at a time. One call at a time.
//
// Plain deletes would lie in one file with the newest blobs. That file would
// overlap all others, and compacting it would take room for a second copy of
// all.
absl::Status ReclaimSmallBlobs(Database& database, uint64_t slice_bytes,
                               std::atomic<bool>* cancelled);

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_RECLAIM_H_
