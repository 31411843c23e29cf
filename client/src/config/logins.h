// The servers that this user has logged in to.
#ifndef HASRUN_CLIENT_SRC_CONFIG_LOGINS_H_
#define HASRUN_CLIENT_SRC_CONFIG_LOGINS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/join_string.h"

namespace hasrun {

// Whether two lists of addresses have a member in common.
bool ShareAddress(absl::string_view one, absl::string_view other);

// No two share an address. The latest is last.
absl::StatusOr<std::vector<JoinString>> ReadLogins();

// Replaces the logins that share an address with `address`, or removes them, in
// a file that only the user can read. Any number of processes may call this at
// once.
absl::Status WriteLogin(const std::string& address,
                        const std::optional<JoinString>& login);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_LOGINS_H_
