// Showing users' bytes without letting them drive a terminal or break a line.
#ifndef HASRUN_COMMON_TEXT_H_
#define HASRUN_COMMON_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// One line of valid UTF-8. Control characters, characters that reorder text and
// bytes that aren't UTF-8 become escapes such as \n and \xff.
std::string Printable(absl::string_view bytes);

// Printable, in quotes, and shortened in the middle if it is very long: for
// naming a thing in a message.
std::string Quote(absl::string_view bytes);

// Valid UTF-8, as JSON needs. Only bytes that aren't UTF-8 become \xNN.
std::string ValidUtf8(absl::string_view bytes);

}  // namespace hasrun

#endif  // HASRUN_COMMON_TEXT_H_
