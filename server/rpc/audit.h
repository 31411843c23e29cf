// Puts admins' calls in the audit log.
#ifndef HASRUN_SERVER_RPC_AUDIT_H_
#define HASRUN_SERVER_RPC_AUDIT_H_

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/status.h"
#include "server/log/audit_log.h"
#include "server/rpc/caller.h"

namespace hasrun {

// One call. Its arguments must outlive it.
class AuditedAct {
 public:
  // Records that it has begun, so that an act that a crash cuts short is there.
  AuditedAct(const AuditLog& log, const char* method, const Caller& caller,
             std::string peer, const google::protobuf::Message& request);

  void End(const absl::Status& status,
           const google::protobuf::Message& response);

  // Whether calls of such a method are acts: those that take an admin, less
  // those that only look.
  static bool Applies(absl::string_view method, Role needed);

 private:
  const AuditLog& log_;
  LogFields fields_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_AUDIT_H_
