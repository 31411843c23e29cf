#include "client/src/staging/session.h"

#include <utility>

#include "client/src/config/directories.h"
#include "client/src/outside/outside_objects.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// These may turn out to be in place already, so keep to what costs less than a
// second round trip.
constexpr uint32_t kInlineBytes = 32 * limits::kKiB;

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Open(
    const std::string& directory) {
  ASSIGN_OR_RETURN(Workspace workspace, Workspace::Find(directory));
  ASSIGN_OR_RETURN(Settings settings, LoadSettings(workspace));
  return std::make_unique<Session>(std::move(workspace), std::move(settings));
}

absl::StatusOr<std::vector<std::optional<Hit>>> Session::LookupToRestore(
    absl::Span<const Fingerprint> fingerprints, bool peek) {
  return peek ? LookupEntries(connection(), fingerprints, {.peek = true})
              : lookups_with_blobs.Lookup(fingerprints);
}

Session::Session(Workspace workspace, Settings settings)
    : workspace(std::move(workspace)),
      settings(std::move(settings)),
      local_directory(MakeLocalDirectory().value_or("")),
      store(local_directory),
      digests(store, activity),
      remote(this->settings.server, activity),
      lookups(connection(), {}),
      lookups_with_blobs(connection(), {.inline_bytes = kInlineBytes}),
      outside(std::make_unique<OutsideObjects>(connection(), store, activity)) {
}

Session::~Session() = default;

}  // namespace hasrun
