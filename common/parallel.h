#ifndef HASRUN_COMMON_PARALLEL_H_
#define HASRUN_COMMON_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hasrun {

// The cores that this process may use, up to the number that a disk can feed.
size_t UsableCores();

// Calls `work` for each index below `count` on up to `threads` threads, the
// caller's among them. Starts no more after an error, and returns the first.
absl::Status ParallelFor(size_t count, size_t threads,
                         absl::FunctionRef<absl::Status(size_t)> work);

}  // namespace hasrun

#endif  // HASRUN_COMMON_PARALLEL_H_
