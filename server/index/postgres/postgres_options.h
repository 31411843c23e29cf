#ifndef HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_OPTIONS_H_
#define HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_OPTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace hasrun {

struct PostgresOptions {
  // As libpq takes it, without a password.
  std::string url;
  // One more is kept for hearing from the other daemons.
  size_t connections = 16;
  // A daemon that is silent for this long is taken for dead.
  absl::Duration daemon_life = absl::Seconds(10);
};

// InvalidArgument if `url` is malformed or holds a password. No message repeats
// any of it.
absl::Status CheckPostgresUrl(const std::string& url);

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_POSTGRES_POSTGRES_OPTIONS_H_
