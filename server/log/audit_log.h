#ifndef HASRUN_SERVER_LOG_AUDIT_LOG_H_
#define HASRUN_SERVER_LOG_AUDIT_LOG_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "server/log/log.h"

namespace hasrun {

// What admins did, one JSON object a line. The file is opened for each, so it
// can be rotated by renaming. Thread-safe; calls wait on disk.
class AuditLog {
 public:
  explicit AuditLog(std::string path) : path_(std::move(path)) {}

  // Creates the file if it is absent.
  absl::Status CheckWritable() const;

  // Also goes to the ordinary log. If the file can't take it, that is all, with
  // an error: a full disk must not stop the act that would make room.
  void Record(absl::string_view act, const LogFields& fields) const;

 private:
  absl::Status Append(absl::string_view line) const;

  std::string path_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_LOG_AUDIT_LOG_H_
