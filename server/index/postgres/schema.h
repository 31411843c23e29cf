#ifndef HASRUN_SERVER_INDEX_POSTGRES_SCHEMA_H_
#define HASRUN_SERVER_INDEX_POSTGRES_SCHEMA_H_

#include <string>

#include "absl/status/status.h"

namespace hasrun::postgres {

// Creates the schema `hasrun` in the database, unless it has been.
// FailedPrecondition if it is of another version, or something else.
absl::Status EnsureSchema(const std::string& url);

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_SCHEMA_H_
