#ifndef HASRUN_CLIENT_SRC_COMMAND_TERMINAL_TEXT_H_
#define HASRUN_CLIENT_SRC_COMMAND_TERMINAL_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// Another user's output, made fit for this user's terminal. It may set colours,
// which end with it, and redraw its own line. Other control sequences (ESC [)
// are left out, and remaining control characters are shown as escapes.
std::string ForTerminal(absl::string_view output);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_TERMINAL_TEXT_H_
