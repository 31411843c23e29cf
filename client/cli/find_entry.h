#ifndef HASRUN_CLIENT_CLI_FIND_ENTRY_H_
#define HASRUN_CLIENT_CLI_FIND_ENTRY_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/src/staging/session.h"

namespace hasrun::cli {

// The entry that a person named: by its fingerprint, or by 8 or more of the
// first digits. This doesn't count as use.
absl::StatusOr<std::optional<Entry>> FindEntry(Session& session,
                                               absl::string_view name);

// The same, with NotFound for a miss.
absl::StatusOr<Entry> RequireEntry(Session& session, absl::string_view name);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_FIND_ENTRY_H_
