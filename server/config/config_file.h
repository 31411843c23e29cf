// The daemon's config file.
#ifndef HASRUN_SERVER_CONFIG_CONFIG_FILE_H_
#define HASRUN_SERVER_CONFIG_CONFIG_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/config/settings.h"

namespace hasrun {

// The name of the config that a data directory may hold.
inline constexpr char kConfigName[] = "hasrund.toml";

// `flags`, and whatever else the config sets. That is the file `path`, or if
// `path` is empty, the data directory's own, if it has one. A relative path in
// a file starts at the file's directory.
absl::StatusOr<GivenSettings> AddConfigFile(GivenSettings flags,
                                            std::string path);

// A config that sets `given`, and shows the other keys in comments.
std::string FormatConfig(const GivenSettings& given);

}  // namespace hasrun

#endif  // HASRUN_SERVER_CONFIG_CONFIG_FILE_H_
