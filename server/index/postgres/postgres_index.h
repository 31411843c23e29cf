#ifndef HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_INDEX_H_
#define HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_INDEX_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/index/index.h"
#include "server/index/postgres/postgres_options.h"

namespace hasrun {

// Opens or creates an index that any number of processes may share. Every
// change is synced, whatever its caller would settle for.
absl::StatusOr<std::unique_ptr<Index>> OpenPostgresIndex(
    const PostgresOptions& options);

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_INDEX_H_
