// The system calls that a traced command is stopped at.
#ifndef HASRUN_CLIENT_SRC_TRACE_SYSTEM_CALLS_H_
#define HASRUN_CLIENT_SRC_TRACE_SYSTEM_CALLS_H_

#include <cstdint>

#include "absl/status/status.h"

namespace hasrun {

struct SystemCall {
  enum class Kind {
    kOpen,
    kCreate,
    kOpenHow,
    kExecute,
    kStat,
    kAccess,
    kLinkStat,
    kReadLink,
    kEnter,
    kList,
    kTruncate,
    kChange,
    kChangeLink,
    kMakeDirectory,
    kMakeOther,
    kHardLink,
    kRemove,
    kRename,
    kBind,
    kListen,
    kConnect,
    kSendTo,
    kSendMessage,
    // It needs to be the tracer, or changes what paths mean.
    kDebug,
    kHide,
  };
  // The places of a path's arguments; kNone where there is no such argument.
  static constexpr int kNone = -1;
  struct Path {
    int directory = kNone;
    int text = kNone;
  };

  int64_t number;
  Kind kind;
  Path path;
  int flags = kNone;
  Path second_path;
};

// For the value that the filter hands to the tracer. Null for a call of another
// architecture, such as a 32-bit program makes.
const SystemCall* SystemCallFor(uint32_t filter_value);

// From now on, this process and its descendants stop for their tracer at each
// of those calls, and no program gains privileges.
absl::Status InstallFilter();

// Whether this process descends from such a call.
bool IsUnderFilter();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_SYSTEM_CALLS_H_
