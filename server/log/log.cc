#include "server/log/log.h"

#include <unistd.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/text.h"

namespace hasrun {
namespace {

// Like standard error itself, there is one for the process.
std::atomic<LogFormat> process_format = LogFormat::kText;

// Quoted, so that a value can't pass for another field.
std::string FormatValue(absl::string_view value) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(Printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      "\"");
}

}  // namespace

void SetLogFormat(LogFormat format) { process_format = format; }

std::string FormatEvent(LogFormat format, Severity severity,
                        absl::string_view message, const LogFields& fields) {
  const char* level = severity == Severity::kInfo      ? "info"
                      : severity == Severity::kWarning ? "warning"
                                                       : "error";
  const std::string time = absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(),
                                            absl::UTCTimeZone());
  if (format == LogFormat::kJson) {
    nlohmann::ordered_json event = {
        {"time", time}, {"level", level}, {"message", ValidUtf8(message)}};
    for (const auto& [name, value] : fields) event[name] = ValidUtf8(value);
    return event.dump(-1, ' ', /*ensure_ascii=*/true) + "\n";
  }
  std::string line = absl::StrCat(time, " ", level, " ", Printable(message));
  for (const auto& [name, value] : fields) {
    absl::StrAppend(&line, " ", name, "=", FormatValue(value));
  }
  return line + "\n";
}

void Log(Severity severity, absl::string_view message,
         const LogFields& fields) {
  WriteAll(STDERR_FILENO,
           FormatEvent(process_format, severity, message, fields))
      .IgnoreError();
}

}  // namespace hasrun
