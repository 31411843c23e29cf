// Pipes and child processes.
#ifndef HASRUN_CLIENT_SRC_BASE_PROCESS_H_
#define HASRUN_CLIENT_SRC_BASE_PROCESS_H_

#include <array>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/files.h"

namespace hasrun {

struct Pipe {
  Descriptor read;
  Descriptor write;
};

// Both ends close on exec.
absl::StatusOr<Pipe> MakePipe();

// Replaces `chunk` with what can be read now, waiting for at least one byte.
// Returns false at the end.
absl::StatusOr<bool> ReadSome(int fd, std::string& chunk);

// Like WriteAll, for a descriptor that someone else may have made non-blocking.
// Cancelled: its reader has gone.
absl::Status WriteToCaller(int fd, absl::string_view bytes);

// In a child of fork: makes `standard` its descriptors 0, 1 and 2. Each must
// be above 2, or already in its place.
void AdoptStandardDescriptors(const std::array<int, 3>& standard);

// Closes every descriptor from `lowest` up. Safe in a child of fork.
void CloseDescriptorsFrom(int lowest);

// The real path of one of hasrun's programs: beside this one, or else on PATH.
absl::StatusOr<std::string> FindOwnProgram(absl::string_view name);

// Calls `body` in a process that isn't this one's child, has `standard` as its
// only descriptors and blocks no signal. The process ends when `body` does.
absl::Status RunDetached(const std::array<int, 3>& standard,
                         absl::FunctionRef<void()> body);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_PROCESS_H_
