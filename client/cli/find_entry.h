#ifndef HASRUN_CLIENT_CLI_FIND_ENTRY_H_
#define HASRUN_CLIENT_CLI_FIND_ENTRY_H_

#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/src/staging/session.h"
#include "hasrun/ref.h"

namespace hasrun::cli {

// The entry that a person named: by its fingerprint, by 8 or more of the first
// digits, or as NAME@VERSION. This doesn't count as use.
absl::StatusOr<std::optional<Entry>> FindEntry(Session& session,
                                               absl::string_view name);

// The same, with NotFound for a miss.
absl::StatusOr<Entry> RequireEntry(Session& session, absl::string_view name);

// The content of the file or directory `typed` if there is one, and else the
// entry that it names.
using FileOrEntry = std::variant<Output, Entry>;
absl::StatusOr<FileOrEntry> FindFileOrEntry(Session& session,
                                            const std::string& typed);

// Of a NAME@VERSION, which always stands for an entry.
Fingerprint FingerprintOf(const Ref& ref);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_FIND_ENTRY_H_
