#include "server/log/audit_log.h"

#include <unistd.h>

#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::Status AuditLog::CheckWritable() const {
  return Annotate(Open(path_, O_WRONLY | O_CREAT | O_APPEND, 0600).status(),
                  "the audit log");
}

void AuditLog::Record(absl::string_view act, const LogFields& fields) const {
  Log(Severity::kInfo, act, fields);
  const absl::Status status =
      Append(FormatEvent(LogFormat::kJson, Severity::kInfo, act, fields));
  if (!status.ok()) {
    Log(Severity::kError,
        Annotate(status, "writing the audit log ", Quote(path_)).message());
  }
}

absl::Status AuditLog::Append(absl::string_view line) const {
  ASSIGN_OR_RETURN(const Descriptor file,
                   Open(path_, O_WRONLY | O_CREAT | O_APPEND | O_DSYNC, 0600));
  return WriteAll(file.get(), line);
}

}  // namespace hasrun
