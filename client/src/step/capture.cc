#include "client/src/step/capture.h"

#include <utility>

#include "client/src/base/environment.h"
#include "client/src/local/known_trees.h"
#include "client/src/staging/confinement.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// Two roles have many keys, and the others have few.
constexpr size_t kKeysPerRole = limits::kEntryKeys / 2 - 500;

std::vector<Snapshot*> SnapshotsOf(std::vector<NamedSnapshot>& outputs) {
  std::vector<Snapshot*> snapshots;
  snapshots.reserve(outputs.size());
  for (NamedSnapshot& output : outputs) snapshots.push_back(&output.snapshot);
  return snapshots;
}

}  // namespace

absl::Status SearchSpool(const Spool& spool, TextSearch& search) {
  TextSearch::Stream stream(search);
  return spool.ForEachChunk([&](absl::string_view chunk) {
    stream.Feed(chunk);
    return absl::OkStatus();
  });
}

absl::Status Capture::AddWritten(std::vector<NamedSnapshot> outputs) {
  IdentifyTogether(SnapshotsOf(outputs), [&](absl::Span<LocalFile> files) {
    session_.digests.IdentifyOutputs(files, search_);
  });
  for (const NamedSnapshot& output : outputs) {
    for (const LocalFile& file : output.snapshot.files) {
      if (!file.open_for_writing) continue;
      return FailedPrecondition("another process is still writing ",
                                Quote(file.path));
    }
  }
  return AddIdentified(outputs);
}

absl::Status Capture::AddExisting(std::vector<NamedSnapshot> outputs) {
  IdentifyTogether(SnapshotsOf(outputs), [&](absl::Span<LocalFile> files) {
    session_.digests.Identify(files);
  });
  return AddIdentified(outputs);
}

void Capture::AddValue(std::string name, std::string bytes) {
  const Digest digest =
      draft_.blobs.emplace_back(BlobSource::Of(std::move(bytes))).digest;
  AddContentKeys(EntryKey::Role::kMade, {digest});
  draft_.publication.entry.outputs.push_back(
      {std::move(name), Output::Kind::kFile, digest});
}

absl::Status Capture::AddStreams(const Spool& output, const Spool& error) {
  draft_.publication.entry.standard_output = output.digest();
  draft_.publication.entry.standard_error = error.digest();
  AddContentKeys(EntryKey::Role::kMade, {output.digest()});
  for (const Spool* spool : {&output, &error}) {
    draft_.blobs.push_back(spool->AsSource());
    RETURN_IF_ERROR(SearchSpool(*spool, search_));
  }
  return absl::OkStatus();
}

void Capture::AddWatchList(std::string bytes) {
  draft_.blobs.push_back(BlobSource::Of(std::move(bytes)));
  draft_.publication.entry.watch_list = draft_.blobs.back().digest;
}

void Capture::AddKey(EntryKey::Role role, const Hash& value) {
  auto& keys = keys_by_role_[static_cast<size_t>(role) - 1];
  if (keys.size() < kKeysPerRole && keys.insert(value).second) {
    draft_.publication.keys.push_back({role, value});
  }
}

void Capture::AddContentKeys(EntryKey::Role role,
                             absl::Span<const Digest> digests) {
  for (const Digest& digest : digests) {
    // Everything would seem to be derived from whatever made an empty file.
    if (!digest.empty()) AddKey(role, digest.hash());
  }
}

absl::StatusOr<Draft> Capture::Finish(const Recipe& recipe,
                                      Provenance provenance) && {
  if (provenance.label.size() > limits::kProvenanceTextBytes) {
    return InvalidArgument("the label is past the limit of ",
                           limits::kProvenanceTextBytes, " bytes");
  }
  draft_.blobs.push_back(BlobSource::Of(recipe.Encode()));
  Entry& entry = draft_.publication.entry;
  entry.recipe = draft_.blobs.back().digest;
  entry.provenance = std::move(provenance);
  entry.provenance.user = UserName();
  entry.provenance.host = HostName();
  return std::move(draft_);
}

absl::Status Capture::AddIdentified(std::vector<NamedSnapshot>& outputs) {
  for (const auto& [name, snapshot] : outputs) {
    RETURN_IF_ERROR(CheckNoProtectedName(snapshot.nodes, name));
    std::string blob;
    ASSIGN_OR_RETURN(Output output, snapshot.ToOutput(blob));
    output.name = name;
    AddContentKeys(EntryKey::Role::kMade, {output.digest});
    if (output.kind == Output::Kind::kTree)
      RememberTree(session_.local_directory, output.digest, blob);
    if (!blob.empty())
      draft_.blobs.push_back({output.digest, "", std::move(blob)});
    draft_.publication.entry.outputs.push_back(std::move(output));
  }
  for (NamedSnapshot& output : outputs) {
    for (LocalFile& file : output.snapshot.files) {
      if (!file.stamp.is_file()) continue;
      AddContentKeys(EntryKey::Role::kMade, {file.digest});
      draft_.blobs.push_back({file.digest, std::move(file.path)});
    }
  }
  return absl::OkStatus();
}

}  // namespace hasrun
