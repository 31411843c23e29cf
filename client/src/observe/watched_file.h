// Questions about a watched file's content that its digest doesn't answer.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_WATCHED_FILE_H_
#define HASRUN_CLIENT_SRC_OBSERVE_WATCHED_FILE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "client/src/staging/session.h"

namespace hasrun {

// Reads an identified file for what its digest doesn't tell, until `visit`
// returns false. Aborted: it is no longer the file that was identified, so the
// answer must not be remembered under that digest.
absl::Status ForEachChunkOf(Session& session, const LocalFile& file,
                            absl::FunctionRef<bool(absl::string_view)> visit);

// What `compute` says of each file's content, remembered under `question` and
// the digest. An answer is never empty.
absl::StatusOr<std::vector<std::string>> AskOnce(
    Session& session, absl::Span<const LocalFile* const> files,
    absl::FunctionRef<absl::string_view(const LocalFile&)> question,
    absl::FunctionRef<absl::StatusOr<std::string>(const LocalFile&)> compute);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_WATCHED_FILE_H_
