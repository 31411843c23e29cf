// Python lists a script's directory in order to import from it, so any new file
// there would be a miss, and system calls can't tell that from a glob. This
// shim makes it probe for each module instead.
#ifndef HASRUN_CLIENT_SRC_TRACE_PYTHON_SHIM_H_
#define HASRUN_CLIENT_SRC_TRACE_PYTHON_SHIM_H_

#include <string>

#include "client/src/trace/tracee.h"

namespace hasrun {

// For a process stopped just after an exec. If it is Python, puts the shim on
// its PYTHONPATH, from where the shim removes itself: no program sees the
// change. Keeps the shim below `local_directory`. If anything fails, Python
// just lists as usual.
void AddPythonShim(Tracee& tracee, const std::string& local_directory);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_PYTHON_SHIM_H_
