#include "hasrun/client.h"

#include <limits>
#include <utility>

#include "client/src/staging/damage.h"
#include "client/src/staging/download.h"
#include "client/src/step/declared_keying.h"
#include "client/src/step/step_runner.h"
#include "client/src/step/transfer.h"
#include "client/src/transport/remote_refs.h"
#include "common/status.h"

namespace hasrun {

absl::StatusOr<Client> Client::Create(const Options& options) {
  ASSIGN_OR_RETURN(Workspace workspace, Workspace::Find(options.directory));
  ASSIGN_OR_RETURN(Settings settings, LoadSettings(workspace, options.server));
  if (!options.namespace_name.empty()) {
    settings.server.namespace_name = options.namespace_name;
  }
  return Client(
      std::make_unique<Session>(std::move(workspace), std::move(settings)));
}

Client::Client(std::unique_ptr<Session> session)
    : session_(std::move(session)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<StepResult> Client::GetOrCompute(
    const Step& step, const std::function<absl::Status()>& compute) {
  Work work;
  work.compute = [&](const Declaration&,
                     Streams&) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(compute());
    return "";
  };
  DeclaredKeying keying(*session_, StandardInput::kUnreadOrDeclared);
  StepResult result;
  RETURN_IF_ERROR(RunStep(*session_, step, work, keying, result));
  return result;
}

absl::StatusOr<Output> Client::Describe(const std::string& path) {
  ASSIGN_OR_RETURN(std::vector<Output> outputs,
                   DescribePaths(*session_, {path}));
  return std::move(outputs.front());
}

absl::StatusOr<std::optional<Entry>> Client::Lookup(
    const Fingerprint& fingerprint) {
  ASSIGN_OR_RETURN(auto entries, Lookup(absl::MakeConstSpan(&fingerprint, 1)));
  return std::move(entries.front());
}

absl::StatusOr<std::vector<std::optional<Entry>>> Client::Lookup(
    absl::Span<const Fingerprint> fingerprints) {
  ASSIGN_OR_RETURN(auto hits, session_->lookups.Lookup(fingerprints));
  std::vector<std::optional<Entry>> entries(hits.size());
  for (size_t i = 0; i < hits.size(); ++i) {
    if (hits[i]) entries[i] = std::move(hits[i]->entry);
  }
  return entries;
}

absl::StatusOr<Entry> Client::Store(const Recipe& recipe,
                                    absl::Span<const std::string> paths,
                                    const std::string& label) {
  ASSIGN_OR_RETURN(Published published,
                   StorePaths(*session_, recipe, paths, label));
  return std::move(published.entry);
}

absl::StatusOr<std::vector<std::string>> Client::Restore(
    const Output& output, const std::string& path) {
  auto displaced = RestoreOutput(*session_, output, path);
  if (absl::IsDataLoss(displaced.status())) {
    ReportDamagedEntry(*session_, {.outputs = {output}});
  }
  return displaced;
}

absl::StatusOr<std::string> Client::Read(const Digest& digest) {
  return FetchBytes(*session_, digest, {},
                    std::numeric_limits<uint64_t>::max());
}

absl::StatusOr<std::vector<std::optional<Ref>>> Client::GetRefs(
    RefSpace space, absl::Span<const std::string> names) {
  return hasrun::GetRefs(session_->connection(), space, names);
}

absl::StatusOr<std::vector<Ref>> Client::SetRefs(RefSpace space,
                                                 absl::Span<const Ref> refs,
                                                 IfBound if_bound) {
  return hasrun::SetRefs(session_->connection(), space, refs, if_bound);
}

absl::StatusOr<std::vector<bool>> Client::DeleteRefs(
    RefSpace space, absl::Span<const std::string> names) {
  return hasrun::DeleteRefs(session_->connection(), space, names);
}

absl::StatusOr<std::vector<Ref>> Client::ListRefs(RefSpace space,
                                                  const std::string& prefix) {
  return hasrun::ListRefs(session_->connection(), space, prefix);
}

Client::Traffic Client::traffic() const {
  const Activity& activity = session_->activity;
  return {activity.bytes_hashed, activity.bytes_uploaded,
          activity.bytes_downloaded};
}

}  // namespace hasrun
