// Text for people. Pass users' bytes through common/text.h first.
#ifndef HASRUN_CLIENT_CLI_PRINTING_H_
#define HASRUN_CLIENT_CLI_PRINTING_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hasrun/entry.h"

namespace hasrun::cli {

// To standard output.
void PrintLine(absl::string_view line);
// With each column but the last padded to its widest cell.
void PrintTable(const std::vector<std::vector<std::string>>& rows);

// "hasrun: MESSAGE" on standard error.
void Tell(absl::string_view message);

// The start of a fingerprint, which commands accept for the whole.
std::string ShortName(const Hash& fingerprint);
// Printable, and cut to fit a table's cell.
std::string Shorten(const std::string& text);
// "3.0 h ago".
std::string FormatAge(absl::Time time);
// In UTC, as RFC 3339 has it.
std::string FormatInstant(absl::Time time);
// "user@host".
std::string FormatMaker(const Provenance& provenance);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_PRINTING_H_
