// Which index and which blob store a daemon has.
#ifndef HASRUN_SERVER_BACKENDS_H_
#define HASRUN_SERVER_BACKENDS_H_

#include <memory>
#include <string>

#include "server/blobs/blob_store.h"
#include "server/cache/options.h"
#include "server/data_directory.h"
#include "server/index/index.h"
#include "server/options.h"

namespace hasrun {

absl::StatusOr<std::unique_ptr<Index>> OpenIndex(
    const DataDirectory& directory, const EvictionOptions& eviction,
    const Backends& backends);

// FailedPrecondition if the index's blobs are elsewhere, since it would take
// them all for lost. The index must outlive the store.
absl::StatusOr<std::unique_ptr<BlobStore>> OpenBlobStore(
    Index& index, const DataDirectory& directory,
    const EvictionOptions& eviction, const Backends& backends);

// `hasrund adopt`: makes the bucket belong to the index, which has its blobs
// there but isn't the latest to have used it.
absl::Status Adopt(const DaemonOptions& options);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BACKENDS_H_
