// hasrund init.
#ifndef HASRUN_SERVER_CONFIG_INIT_H_
#define HASRUN_SERVER_CONFIG_INIT_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/join_string.h"
#include "server/config/settings.h"

namespace hasrun {

// Sets up the data directory of `flags` for a team: a config that holds the
// flags, a certificate unless they name one, and a token for `user`, an admin
// of all namespaces. Results that are there stay.
//
// FailedPrecondition if it has a config, and then nothing is changed. The
// config is written last, so an attempt that was cut short can be repeated.
absl::StatusOr<JoinString> Initialise(GivenSettings flags,
                                      const std::string& user);

}  // namespace hasrun

#endif  // HASRUN_SERVER_CONFIG_INIT_H_
