#ifndef HASRUN_SERVER_MIGRATE_H_
#define HASRUN_SERVER_MIGRATE_H_

#include <string>

#include "absl/status/status.h"
#include "server/options.h"

namespace hasrun {

// `hasrund migrate`: copies the store in the data directory `source` into the
// one that `options` describe, and logs how far it has got.
absl::Status MigrateStore(const std::string& source,
                          const DaemonOptions& options);

}  // namespace hasrun

#endif  // HASRUN_SERVER_MIGRATE_H_
