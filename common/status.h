#ifndef HASRUN_COMMON_STATUS_H_
#define HASRUN_COMMON_STATUS_H_

#include <cerrno>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace hasrun {

// Keeps the code, and puts the action and its object before the message.
template <typename... Parts>
absl::Status Annotate(const absl::Status& status, const Parts&... context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context..., ": ", status.message())};
}

// The error of a system call that failed with `error_number`.
template <typename... Parts>
absl::Status SystemError(int error_number, const Parts&... context) {
  return absl::ErrnoToStatus(error_number, absl::StrCat(context...));
}

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... message) {
  return absl::InvalidArgumentError(absl::StrCat(message...));
}

template <typename... Parts>
absl::Status FailedPrecondition(const Parts&... message) {
  return absl::FailedPreconditionError(absl::StrCat(message...));
}

}  // namespace hasrun

// The error of the system call that just failed. A macro, so that errno is read
// before the context is computed.
#define ERRNO_ERROR(...)                                     \
  [&, hasrun_errno = errno] {                                \
    return ::hasrun::SystemError(hasrun_errno, __VA_ARGS__); \
  }()

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (::absl::Status hasrun_status = (expression); !hasrun_status.ok()) { \
      return hasrun_status;                                                 \
    }                                                                       \
  } while (false)

#define HASRUN_CONCAT_INNER(a, b) a##b
#define HASRUN_CONCAT(a, b) HASRUN_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HASRUN_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return std::move(result).status();      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression)                               \
  HASRUN_ASSIGN_OR_RETURN(HASRUN_CONCAT(hasrun_result_, __LINE__), target, \
                          expression)

#endif  // HASRUN_COMMON_STATUS_H_
