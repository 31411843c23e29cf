// Sizes and durations as people type and read them.
#ifndef HASRUN_COMMON_UNITS_H_
#define HASRUN_COMMON_UNITS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace hasrun {

// "4096", "500G", "500 GiB", "1.5tb". As in GNU tools, G and GiB are powers of
// 1024, and GB is a power of 1000.
absl::StatusOr<uint64_t> ParseSize(absl::string_view text);

// "30d", "90 s", "1h30m", "2 weeks", "0". Any other number needs its unit.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

// "812 B", "1.5 GiB".
std::string FormatSize(uint64_t size_bytes);

// "12 ms", "3.4 s", "2.5 h".
std::string FormatElapsed(absl::Duration duration);

}  // namespace hasrun

#endif  // HASRUN_COMMON_UNITS_H_
