// Which server to use, and which token may go to it.
#ifndef HASRUN_CLIENT_SRC_CONFIG_SERVER_CHOICE_H_
#define HASRUN_CLIENT_SRC_CONFIG_SERVER_CHOICE_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "client/src/config/settings.h"

namespace hasrun {

// What the key `server` says in each file, where it is set.
struct NamedServers {
  std::optional<std::string> by_user;
  std::optional<std::string> by_project;
  // The project's file, line and key.
  std::string project_origin;
  // If set, it stands in for HASRUN_SERVER.
  std::string by_caller;
};

// Sets the address and the login. The first of these decides: HASRUN_SERVER,
// HASRUN_TOKEN, the project, the user's config, the latest login.
absl::Status ChooseServer(const NamedServers& named, ServerSettings& server);

// Without what can be written or left out at will.
std::string CanonicalAddress(absl::string_view address);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_SERVER_CHOICE_H_
