#ifndef HASRUN_CLIENT_SRC_TRACE_HIDE_OWN_FILES_H_
#define HASRUN_CLIENT_SRC_TRACE_HIDE_OWN_FILES_H_

#include <cstddef>
#include <cstdint>

#include "client/src/trace/tracee.h"

namespace hasrun {

// Takes .hasrun out of what getdents64 has just put at `address`. One user has
// it and the next doesn't, so `find .` must not see it if they are to share
// results.
void HideOwnFiles(Tracee& tracee, uint64_t address, size_t size_bytes);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_HIDE_OWN_FILES_H_
