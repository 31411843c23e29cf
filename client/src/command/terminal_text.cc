#include "client/src/command/terminal_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::string_view kSequenceStart = "\x1b[";

// Takes the front of `text`, up to `end` or all of it.
absl::string_view Take(absl::string_view& text, size_t end) {
  const absl::string_view front = text.substr(0, end);
  text.remove_prefix(front.size());
  return front;
}

}  // namespace

std::string ForTerminal(absl::string_view output) {
  std::string shown;
  bool coloured = false;
  while (!output.empty()) {
    shown += Printable(Take(output, output.find_first_of("\n\r\t\b\x1b")));
    if (!absl::ConsumePrefix(&output, kSequenceStart)) {
      const absl::string_view control = Take(output, 1);
      shown += control == "\x1b" ? Printable(control) : std::string(control);
      continue;
    }
    const absl::string_view numbers =
        Take(output, output.find_first_not_of("0123456789;:?"));
    const absl::string_view command = Take(output, 1);
    if ((command == "m" || command == "K") &&
        numbers.find('?') == absl::string_view::npos) {
      absl::StrAppend(&shown, kSequenceStart, numbers, command);
      if (command == "m") coloured = !numbers.empty() && numbers != "0";
    }
  }
  if (coloured) absl::StrAppend(&shown, kSequenceStart, "0m");
  return shown;
}

}  // namespace hasrun
