#include "client/src/config/compression_setting.h"

#include <string>

#include "absl/strings/ascii.h"
#include "client/src/base/environment.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<Compression> CompressionSetting() {
  constexpr const char* kName = "HASRUN_COMPRESSION";
  std::string text = GetVariable(kName);
  absl::StripAsciiWhitespace(&text);
  if (text.empty()) return Compression::kAuto;
  const absl::StatusOr<Compression> setting = ParseCompression(text);
  RETURN_IF_ERROR(Annotate(setting.status(), kName));
  return *setting;
}

}  // namespace hasrun
