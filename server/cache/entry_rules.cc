#include "server/cache/entry_rules.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "common/status.h"
#include "common/text.h"
#include "proto/convert.h"
#include "server/cache/storage.h"

namespace hasrun {
namespace {

absl::Status CheckSize(absl::string_view what, uint64_t size_bytes,
                       uint64_t limit_bytes) {
  if (size_bytes <= limit_bytes) return absl::OkStatus();
  return InvalidArgument(what, " has ", size_bytes,
                         " bytes, which is past the limit of ", limit_bytes);
}

absl::Status CheckProvenance(const v1::Provenance& provenance) {
  constexpr int64_t kCenturyMicros = int64_t{100} * 365 * 86'400 * 1'000'000;
  for (const auto& [what, text] : {std::pair{"the user", &provenance.user()},
                                   {"the host", &provenance.host()},
                                   {"the label", &provenance.label()},
                                   {"the summary", &provenance.summary()}}) {
    RETURN_IF_ERROR(
        CheckSize(what, text->size(), limits::kProvenanceTextBytes));
  }
  if (provenance.duration_micros() < 0 ||
      provenance.duration_micros() > kCenturyMicros) {
    return InvalidArgument("no step runs for ", provenance.duration_micros(),
                           " microseconds");
  }
  return absl::OkStatus();
}

absl::Status AddOutput(const v1::Output& output, EntryParts& parts) {
  RETURN_IF_ERROR(
      CheckSize("its name", output.name().size(), limits::kPathBytes));
  ASSIGN_OR_RETURN(const Digest digest, FromProto(output.digest()));
  if (IsOutside(output) && v1::Output::Kind_IsValid(output.kind()) &&
      output.kind() != v1::Output::KIND_UNSPECIFIED) {
    return CheckSize("its location", output.locations(0).ByteSizeLong(),
                     limits::kPathBytes);
  }
  switch (output.kind()) {
    case v1::Output::TREE:
      parts.trees.push_back(digest);
      return CheckSize("its tree", digest.size_bytes(), limits::kTreeBytes);
    case v1::Output::SYMLINK:
      parts.blobs.push_back(digest);
      return CheckSize("its target", digest.size_bytes(), limits::kPathBytes);
    case v1::Output::FILE:
    case v1::Output::EXECUTABLE:
      parts.blobs.push_back(digest);
      return absl::OkStatus();
    default:
      return InvalidArgument("it is of an unknown kind");
  }
}

absl::StatusOr<Digest> AddBlob(absl::string_view what,
                               const v1::Digest& message, EntryParts& parts) {
  const absl::StatusOr<Digest> digest = FromProto(message);
  RETURN_IF_ERROR(Annotate(digest.status(), what));
  return parts.blobs.emplace_back(*digest);
}

void SortDistinct(std::vector<Digest>& digests) {
  std::sort(digests.begin(), digests.end());
  digests.erase(std::unique(digests.begin(), digests.end()), digests.end());
}

auto ResultOf(const v1::Entry& entry) {
  std::map<std::string, std::pair<int, std::string>> outputs;
  for (const v1::Output& output : entry.outputs()) {
    outputs[output.name()] = {output.kind(), output.digest().sha256()};
  }
  return std::pair(outputs,
                   FromProto(entry.standard_output()).value_or(Digest()));
}

}  // namespace

absl::StatusOr<EntryParts> CheckEntry(const v1::Entry& entry) {
  RETURN_IF_ERROR(
      CheckSize("the entry", entry.ByteSizeLong(), limits::kEntryBytes));
  RETURN_IF_ERROR(CheckProvenance(entry.provenance()));
  EntryParts parts;
  ASSIGN_OR_RETURN(parts.recipe, AddBlob("the recipe", entry.recipe(), parts));
  RETURN_IF_ERROR(
      CheckSize("the recipe", parts.recipe.size_bytes(), limits::kRecipeBytes));
  if (entry.has_watch_list()) {
    ASSIGN_OR_RETURN(parts.watch_list,
                     AddBlob("the watch list", entry.watch_list(), parts));
  }
  if (entry.has_standard_output()) {
    RETURN_IF_ERROR(
        AddBlob("standard output", entry.standard_output(), parts).status());
  }
  if (entry.has_standard_error()) {
    RETURN_IF_ERROR(
        AddBlob("standard error", entry.standard_error(), parts).status());
  }
  std::set<absl::string_view> names;
  for (const v1::Output& output : entry.outputs()) {
    const absl::Status status = names.insert(output.name()).second
                                    ? AddOutput(output, parts)
                                    : InvalidArgument("it is named twice");
    if (!status.ok()) {
      return Annotate(status, "the output ", Quote(output.name()));
    }
  }
  std::erase(parts.blobs, Digest());
  SortDistinct(parts.blobs);
  SortDistinct(parts.trees);
  return parts;
}

bool IsOutside(const v1::Output& output) {
  return output.locations_size() == 1 &&
         output.locations(0).store() == v1::Location::OUTSIDE;
}

void Stamp(absl::Time created, v1::Entry& entry) {
  entry.DiscardUnknownFields();
  entry.clear_conflicts();
  entry.mutable_provenance()->set_created_unix_micros(
      absl::ToUnixMicros(created));
  for (v1::Output& output : *entry.mutable_outputs()) {
    if (IsOutside(output)) continue;
    output.clear_locations();
    output.add_locations()->set_store(
        IsSmall(FromProto(output.digest()).value_or(Digest()))
            ? v1::Location::INDEX
            : v1::Location::FILE);
  }
}

bool SameResult(const v1::Entry& a, const v1::Entry& b) {
  return ResultOf(a) == ResultOf(b);
}

}  // namespace hasrun
