#ifndef HASRUN_SERVER_LOG_LOG_H_
#define HASRUN_SERVER_LOG_LOG_H_

#include "absl/strings/string_view.h"

namespace hasrun {

enum class Severity { kInfo, kWarning, kError };

// Writes one line to standard error, whatever `message` holds. Thread-safe.
void Log(Severity severity, absl::string_view message);

}  // namespace hasrun

#endif  // HASRUN_SERVER_LOG_LOG_H_
