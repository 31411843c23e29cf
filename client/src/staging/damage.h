#ifndef HASRUN_CLIENT_SRC_STAGING_DAMAGE_H_
#define HASRUN_CLIENT_SRC_STAGING_DAMAGE_H_

#include "client/src/staging/session.h"
#include "hasrun/entry.h"

namespace hasrun {

// Has the server check all of an entry's blobs, after one was found damaged.
// Whatever took that one may have taken others, and a repair must send them
// too.
void ReportDamagedEntry(Session& session, const Entry& entry);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_DAMAGE_H_
