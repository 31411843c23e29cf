#ifndef HASRUN_CLIENT_SRC_CONFIG_COMPRESSION_SETTING_H_
#define HASRUN_CLIENT_SRC_CONFIG_COMPRESSION_SETTING_H_

#include "absl/status/statusor.h"
#include "common/pacer.h"

namespace hasrun {

// What HASRUN_COMPRESSION says. LoadSettings reports a mistake in it.
absl::StatusOr<Compression> CompressionSetting();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_CONFIG_COMPRESSION_SETTING_H_
