#include "server/log/log.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/text.h"

namespace hasrun {

void Log(Severity severity, absl::string_view message) {
  const char* name = severity == Severity::kInfo      ? "info"
                     : severity == Severity::kWarning ? "warning"
                                                      : "error";
  const std::string time = absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(),
                                            absl::UTCTimeZone());
  WriteAll(STDERR_FILENO,
           absl::StrCat(time, " ", name, " ", Printable(message), "\n"))
      .IgnoreError();
}

}  // namespace hasrun
