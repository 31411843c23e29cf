#include "client/cli/find_entry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {

absl::StatusOr<std::optional<Entry>> FindEntry(Session& session,
                                               absl::string_view name) {
  const std::string digits =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  if (digits.size() < 8 || digits.size() > 2 * Hash::kSizeBytes ||
      !std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return InvalidArgument(Quote(name),
                           " is not a fingerprint; give 8 to 64 of "
                           "its hexadecimal digits, as 'hasrun ls' shows them");
  }
  ASSIGN_OR_RETURN(
      std::vector<Entry> entries,
      ListEntries(session.connection(), {.fingerprint_prefix = digits}, 2));
  if (entries.empty()) return std::nullopt;
  if (entries.size() > 1) {
    return InvalidArgument(Quote(name),
                           " starts several fingerprints; give more digits");
  }
  return std::move(entries.front());
}

absl::StatusOr<Entry> RequireEntry(Session& session, absl::string_view name) {
  ASSIGN_OR_RETURN(std::optional<Entry> entry, FindEntry(session, name));
  if (entry) return *std::move(entry);
  return absl::NotFoundError(absl::StrCat("the cache has no result ",
                                          Quote(name),
                                          "; 'hasrun ls' shows what it has"));
}

}  // namespace hasrun::cli
