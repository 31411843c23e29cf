#ifndef HASRUN_CLIENT_SRC_OBSERVE_POINTER_RULES_H_
#define HASRUN_CLIENT_SRC_OBSERVE_POINTER_RULES_H_

#include "absl/status/status.h"
#include "client/src/staging/session.h"
#include "client/src/trace/access.h"

namespace hasrun {

// Makes the disk what the running step `declared` expects, where `access` is
// about to meet pointers: fetches their files, or drops a pointer whose file
// the step wouldn't read.
absl::Status GiveWayToFiles(Session& session, const Fingerprint& declared,
                            const Access& access);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_POINTER_RULES_H_
