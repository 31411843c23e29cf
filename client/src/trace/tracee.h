// Reading from a process that is stopped under this one's trace.
#ifndef HASRUN_CLIENT_SRC_TRACE_TRACEE_H_
#define HASRUN_CLIENT_SRC_TRACE_TRACEE_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

class Tracee {
 public:
  explicit Tracee(pid_t id) : id_(id) {}

  pid_t id() const { return id_; }

  // Each gives nothing if the address is bad, as the call will then fail too.
  bool Read(uint64_t address, void* into, size_t size_bytes);
  std::optional<std::string> ReadString(uint64_t address, size_t limit_bytes);
  template <typename Plain>
  std::optional<Plain> Read(uint64_t address) {
    Plain value;
    return Read(address, &value, sizeof value) ? std::optional(value)
                                               : std::nullopt;
  }
  bool Write(uint64_t address, absl::string_view bytes) const;

  // The path of a descriptor, or of the current directory for AT_FDCWD.
  // Nothing if it has none, as a pipe or a deleted file.
  std::optional<std::string> PathOf(int fd);

  // Whether the kernel refused a look, as it does once a process has asked not
  // to be inspected.
  bool refused() const { return refused_; }

 private:
  const pid_t id_;
  bool refused_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_TRACEE_H_
