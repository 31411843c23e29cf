#include "client/src/transport/entry_proto.h"

#include <algorithm>
#include <array>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

// In the order of Output::Kind.
constexpr std::array kKinds = {v1::Output::FILE, v1::Output::EXECUTABLE,
                               v1::Output::TREE, v1::Output::SYMLINK};

std::string Shortened(const std::string& text) {
  return text.substr(0, limits::kProvenanceTextBytes);
}

absl::StatusOr<Output> FromProto(const v1::Output& message) {
  const auto* kind = std::find(kKinds.begin(), kKinds.end(), message.kind());
  if (kind == kKinds.end()) {
    return InvalidArgument("the output ", Quote(message.name()),
                           " is of a kind that needs a newer hasrun");
  }
  Output output{message.name(),
                static_cast<Output::Kind>(kind - kKinds.begin())};
  ASSIGN_OR_RETURN(output.digest, hasrun::FromProto(message.digest()));
  for (const v1::Location& location : message.locations()) {
    if (location.store() == v1::Location::OUTSIDE) {
      output.outside = {location.uri(), location.version()};
      continue;
    }
    output.locations.push_back(location.store() == v1::Location::INDEX
                                   ? Output::Location::kIndex
                                   : Output::Location::kFile);
  }
  return output;
}

absl::StatusOr<Digest> OptionalDigest(const v1::Digest& message) {
  return message.sha256().empty() ? Digest() : hasrun::FromProto(message);
}

}  // namespace

void ToProto(const Entry& entry, v1::Entry* message) {
  ToProto(entry.recipe, message->mutable_recipe());
  for (const Output& output : entry.outputs) {
    v1::Output* added = message->add_outputs();
    added->set_name(output.name);
    added->set_kind(kKinds[static_cast<size_t>(output.kind)]);
    ToProto(output.digest, added->mutable_digest());
    if (!output.outside) continue;
    v1::Location* location = added->add_locations();
    location->set_store(v1::Location::OUTSIDE);
    location->set_uri(output.outside->uri);
    location->set_version(output.outside->version);
  }
  if (!entry.standard_output.empty()) {
    ToProto(entry.standard_output, message->mutable_standard_output());
  }
  if (!entry.standard_error.empty()) {
    ToProto(entry.standard_error, message->mutable_standard_error());
  }
  if (!entry.watch_list.empty()) {
    ToProto(entry.watch_list, message->mutable_watch_list());
  }
  v1::Provenance* provenance = message->mutable_provenance();
  provenance->set_user(Shortened(entry.provenance.user));
  provenance->set_host(Shortened(entry.provenance.host));
  provenance->set_duration_micros(
      absl::ToInt64Microseconds(entry.provenance.duration));
  provenance->set_label(entry.provenance.label);
  provenance->set_summary(Shortened(entry.provenance.summary));
}

absl::StatusOr<Entry> FromProto(const v1::Entry& message) {
  Entry entry;
  ASSIGN_OR_RETURN(entry.recipe, FromProto(message.recipe()));
  entry.outputs.reserve(message.outputs_size());
  for (const v1::Output& output : message.outputs()) {
    ASSIGN_OR_RETURN(entry.outputs.emplace_back(), FromProto(output));
  }
  ASSIGN_OR_RETURN(entry.standard_output,
                   OptionalDigest(message.standard_output()));
  ASSIGN_OR_RETURN(entry.standard_error,
                   OptionalDigest(message.standard_error()));
  ASSIGN_OR_RETURN(entry.watch_list, OptionalDigest(message.watch_list()));
  entry.conflicts = message.conflicts();
  const v1::Provenance& provenance = message.provenance();
  entry.provenance = {provenance.user(),
                      provenance.host(),
                      absl::FromUnixMicros(provenance.created_unix_micros()),
                      absl::Microseconds(provenance.duration_micros()),
                      provenance.label(),
                      provenance.summary()};
  return entry;
}

}  // namespace hasrun
