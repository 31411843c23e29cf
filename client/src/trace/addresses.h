// Socket addresses as text: "unix:PATH", "unix:@NAME" or "HOST:PORT". Every
// address of this host's loopback, and the wildcard, is "localhost".
#ifndef HASRUN_CLIENT_SRC_TRACE_ADDRESSES_H_
#define HASRUN_CLIENT_SRC_TRACE_ADDRESSES_H_

#include <cstdint>
#include <string>

#include "client/src/trace/tracee.h"

namespace hasrun {

// "" if there is none, or if it only reaches the kernel.
std::string ReadAddress(Tracee& tracee, uint64_t address, uint64_t size_bytes);

// Where one of the process's sockets is bound, once the kernel has chosen its
// port. "" if that can't be told.
std::string BoundAddress(const Tracee& tracee, int fd);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_ADDRESSES_H_
