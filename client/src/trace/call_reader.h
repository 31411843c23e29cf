#ifndef HASRUN_CLIENT_SRC_TRACE_CALL_READER_H_
#define HASRUN_CLIENT_SRC_TRACE_CALL_READER_H_

#include <array>
#include <cstdint>
#include <vector>

#include "client/src/trace/access.h"
#include "client/src/trace/resolver.h"
#include "client/src/trace/system_calls.h"
#include "client/src/trace/tracee.h"

namespace hasrun {

using CallArguments = std::array<uint64_t, 6>;

// What a call that is about to start would do. Whether a change succeeds is
// known only when it has ended.
std::vector<Access> ReadCall(Tracee& tracee, const SystemCall& call,
                             const CallArguments& arguments,
                             Resolver& resolver);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_CALL_READER_H_
