#ifndef HASRUN_SERVER_LOG_LOG_H_
#define HASRUN_SERVER_LOG_LOG_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace hasrun {

enum class Severity { kInfo, kWarning, kError };
enum class LogFormat { kText, kJson };

// Names, which are literals, with values that may hold anything.
using LogFields = std::vector<std::pair<const char*, std::string>>;

// For the whole process. It starts as text.
void SetLogFormat(LogFormat format);

// One line with its newline, whatever the message and the values hold.
std::string FormatEvent(LogFormat format, Severity severity,
                        absl::string_view message, const LogFields& fields);

// Writes one line to standard error. Thread-safe.
void Log(Severity severity, absl::string_view message,
         const LogFields& fields = {});

}  // namespace hasrun

#endif  // HASRUN_SERVER_LOG_LOG_H_
