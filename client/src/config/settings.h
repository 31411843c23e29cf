// What the environment, the project's hasrun.toml and the user's config say.
#ifndef HASRUN_CLIENT_SRC_CONFIG_SETTINGS_H_
#define HASRUN_CLIENT_SRC_CONFIG_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/base/environment.h"
#include "client/src/config/workspace.h"
#include "common/join_string.h"

namespace hasrun {

struct ServerSettings {
  // Empty for the private daemon. For a cluster, several with commas between.
  std::string address;
  // Set only for a TLS address, and only if it was issued by that server.
  std::optional<JoinString> login;
  std::string namespace_name;
  uint64_t private_max_size_bytes = uint64_t{20} << 30;
};

struct RunSettings {
  bool observe = true;
  bool allow_network = false;
  // Key the distribution's libraries by its release rather than by content.
  bool system_by_release = false;
  // Glob patterns of absolute paths, and of variables' names.
  std::vector<std::string> ignore;
  std::vector<std::string> ignore_env;
  // If set, patterns of the only variables of the caller's that a step gets.
  std::optional<std::vector<std::string>> only_env;
  // Set for every step.
  Variables env;
};

struct Settings {
  ServerSettings server;
  RunSettings run;
};

// The environment wins over the project, and the project over the user; lists
// add up. InvalidArgument names the file, the line and the key. `server` stands
// in for HASRUN_SERVER.
absl::StatusOr<Settings> LoadSettings(const Workspace& workspace,
                                      const std::string& server = "");

// An `ignore` pattern as an absolute one: "~/" starts at the home directory,
// and a relative one at `base`.
std::string AbsolutePattern(absl::string_view pattern, absl::string_view base);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_SETTINGS_H_
