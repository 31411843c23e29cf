// The daemon's settings: each is both a key of the config file and a flag.
#ifndef HASRUN_SERVER_CONFIG_SETTINGS_H_
#define HASRUN_SERVER_CONFIG_SETTINGS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "server/options.h"

namespace hasrun {

struct Setting {
  enum class Kind { kText, kPath, kSize, kSwitch, kAddresses };

  // "--max-size" for the key "max_size".
  std::string Flag() const;

  const char* key;
  Kind kind;
  const char* value_name;
  const char* help;
  // Called once for each value. A switch's is "true" or "false".
  absl::Status (*apply)(const std::string& value, DaemonOptions& options);
};

absl::Span<const Setting> AllSettings();

struct GivenValue {
  std::vector<std::string> texts;
  // The flag, or the file, line and key, for messages.
  std::string origin;
};
// By key.
using GivenSettings = std::map<std::string, GivenValue>;

// Checks each setting, and all of them together. Reads the certificate and the
// key, and changes nothing. An error starts with the culprit's origin.
absl::StatusOr<DaemonOptions> Interpret(const GivenSettings& given);

}  // namespace hasrun

#endif  // HASRUN_SERVER_CONFIG_SETTINGS_H_
