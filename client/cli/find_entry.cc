#include "client/cli/find_entry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/progress.h"
#include "client/src/step/transfer.h"
#include "client/src/transport/remote_refs.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {

absl::StatusOr<std::optional<Entry>> FindEntry(Session& session,
                                               absl::string_view name) {
  std::string digits(absl::StripAsciiWhitespace(name));
  if (absl::StrContains(digits, '@')) {
    ASSIGN_OR_RETURN(const auto refs,
                     GetRefs(session.connection(), RefSpace::kNames, {digits}));
    if (!refs.front()) return std::nullopt;
    digits = FingerprintOf(*refs.front()).ToString();
  }
  absl::AsciiStrToLower(&digits);
  if (digits.size() < 8 || digits.size() > 2 * Hash::kSizeBytes ||
      !std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return InvalidArgument(
        Quote(name),
        " is not a fingerprint; give 8 to 64 of "
        "its hexadecimal digits, as 'hasrun ls' shows them, or a NAME@VERSION");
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

absl::StatusOr<FileOrEntry> FindFileOrEntry(Session& session,
                                            const std::string& typed) {
  const Progress progress(session.activity);
  absl::StatusOr<std::vector<Output>> files = DescribePaths(session, {typed});
  if (files.ok()) return std::move(files->front());
  if (!absl::IsNotFound(files.status())) return files.status();
  absl::StatusOr<Entry> entry = RequireEntry(session, typed);
  if (entry.ok()) return *std::move(entry);
  if (!absl::IsInvalidArgument(entry.status())) return entry.status();
  return InvalidArgument("there is no such file, and ",
                         entry.status().message());
}

Fingerprint FingerprintOf(const Ref& ref) {
  const auto* fingerprint = std::get_if<Fingerprint>(&ref.target);
  return fingerprint != nullptr ? *fingerprint : Fingerprint();
}

}  // namespace hasrun::cli
