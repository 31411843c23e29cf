#include "server/cache/refs.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "common/status.h"
#include "common/text.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

constexpr absl::Duration kObjectRefLife = absl::Hours(90 * 24);
// Time to publish what a tool has just named.
constexpr absl::Duration kHashRefLife = absl::Hours(24);

// In the index, a ref's name starts with its space's byte, and its value is the
// rest of its v1::Ref.
std::string RowName(v1::Ref::Space space, absl::string_view name) {
  return absl::StrCat(std::string(1, static_cast<char>(space)), name);
}

std::vector<std::string> RowNames(v1::Ref::Space space, Refs::Names names) {
  std::vector<std::string> rows;
  for (const std::string& name : names) rows.push_back(RowName(space, name));
  return rows;
}

Ref ToRow(v1::Ref::Space space, v1::Ref ref) {
  Ref row{RowName(space, ref.name())};
  if (space == v1::Ref::NAMES) {
    row.fingerprint = Hash::FromBytes(ref.fingerprint()).value();
  }
  ref.clear_name();
  row.value = ref.SerializeAsString();
  return row;
}

absl::StatusOr<v1::Ref> FromRow(const Ref& row) {
  v1::Ref ref;
  if (row.name.empty() || !ref.ParseFromString(row.value)) {
    return absl::DataLossError("a ref in the index is malformed");
  }
  ref.set_name(row.name.substr(1));
  return ref;
}

bool HasTarget(const v1::Ref& ref) {
  return ref.target_case() != v1::Ref::TARGET_NOT_SET;
}

bool SameTarget(const v1::Ref& a, const v1::Ref& b) {
  return a.fingerprint() == b.fingerprint() &&
         a.digest().sha256() == b.digest().sha256() &&
         a.digest().size_bytes() == b.digest().size_bytes();
}

absl::Status CheckVersionedName(const std::string& name) {
  const size_t at = name.rfind('@');
  if (at != std::string::npos && at > 0 && at + 1 < name.size() &&
      name.front() != '-' && name.find(' ') == std::string::npos &&
      Printable(name) == name) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "write it as NAME@VERSION, such as tokenizer@2027.01.02, with no spaces "
      "or control characters");
}

absl::Status CheckRef(v1::Ref::Space space, const v1::Ref& ref) {
  if (ref.name().empty() || ref.name().size() > limits::kRefNameBytes) {
    return InvalidArgument("a name has 1 to ", limits::kRefNameBytes, " bytes");
  }
  if (ref.note().size() > limits::kRefNoteBytes ||
      ref.user().size() > limits::kProvenanceTextBytes) {
    return InvalidArgument("its note or its user is past the limit of ",
                           limits::kRefNoteBytes, " bytes");
  }
  if (space == v1::Ref::NAMES) {
    RETURN_IF_ERROR(CheckVersionedName(ref.name()));
    if (!ref.has_fingerprint()) {
      return InvalidArgument(
          "NAME@VERSION stands for a result; to name a file, store it first");
    }
  }
  if (space == v1::Ref::OBJECTS || !ref.has_fingerprint()) {
    return FromProto(ref.digest()).status();
  }
  return Hash::FromBytes(ref.fingerprint()).status();
}

// Takes the target from each ref whose entry or blob the namespaces lack.
absl::Status ClearDangling(Index& index, Index::Namespaces namespaces,
                           std::vector<v1::Ref>& refs) {
  std::vector<Fingerprint> fingerprints;
  std::vector<Digest> digests;
  std::vector<v1::Ref*> of_entries;
  std::vector<v1::Ref*> of_blobs;
  for (v1::Ref& ref : refs) {
    if (ref.has_fingerprint()) {
      ASSIGN_OR_RETURN(fingerprints.emplace_back(),
                       Hash::FromBytes(ref.fingerprint()));
      of_entries.push_back(&ref);
    } else if (ref.digest().size_bytes() > 0) {
      ASSIGN_OR_RETURN(digests.emplace_back(), FromProto(ref.digest()));
      of_blobs.push_back(&ref);
    }
  }
  ASSIGN_OR_RETURN(const auto blobs, index.FindBlobs(namespaces, digests));
  for (size_t i = 0; i < blobs.size(); ++i) {
    if (!blobs[i]) of_blobs[i]->clear_target();
  }
  auto next = of_entries.begin();
  return index.ReadEntries(namespaces, KeySpace::kRecipe, fingerprints,
                           [&](const EntryView* entry) {
                             if (entry == nullptr) (*next)->clear_target();
                             ++next;
                             return true;
                           });
}

absl::StatusOr<bool> IsMadeOrUsed(Index& index, const std::string& name,
                                  const v1::Digest& message) {
  ASSIGN_OR_RETURN(const Digest digest, FromProto(message));
  bool found = false;
  for (const auto role : {EntryKey::Role::kMade, EntryKey::Role::kUsed}) {
    RETURN_IF_ERROR(index.ListEntries(
        {.namespaces = {name}, .key = {{role, digest.hash()}}},
        [&](absl::string_view, const Fingerprint&, const EntryView&) {
          found = true;
          return false;
        }));
  }
  return found;
}

// Repeats a read and its conditional change while another writer comes between.
absl::Status UntilUncontested(absl::FunctionRef<absl::Status()> attempt) {
  constexpr int kAttempts = 20;
  for (int i = 0; i < kAttempts; ++i) {
    if (absl::Status status = attempt(); !absl::IsAborted(status)) {
      return status;
    }
  }
  return absl::UnavailableError("others keep changing these refs; try again");
}

}  // namespace

absl::StatusOr<std::vector<v1::Ref>> Refs::Get(const Scope& scope,
                                               v1::Ref::Space space,
                                               Names names) {
  const std::vector<std::string> row_names = RowNames(space, names);
  std::vector<v1::Ref> refs(names.size());
  for (const std::string& namespace_name : scope.readable) {
    ASSIGN_OR_RETURN(const auto rows,
                     storage_.index.ReadRefs(namespace_name, row_names));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!rows[i] || HasTarget(refs[i])) continue;
      ASSIGN_OR_RETURN(refs[i], FromRow(*rows[i]));
    }
    if (space == v1::Ref::HASHES) {
      RETURN_IF_ERROR(ClearDangling(storage_.index, scope.readable, refs));
    }
  }
  return refs;
}

absl::StatusOr<std::vector<v1::Ref>> Refs::Set(const Scope& scope,
                                               v1::Ref::Space space,
                                               std::vector<v1::Ref> refs,
                                               IfBound if_bound) {
  std::vector<std::string> names;
  absl::flat_hash_set<absl::string_view> seen;
  size_t size_bytes = RowBytes(0, refs.size());
  for (v1::Ref& ref : refs) {
    RETURN_IF_ERROR(Annotate(seen.insert(ref.name()).second
                                 ? CheckRef(space, ref)
                                 : InvalidArgument("it is set twice"),
                             "the ref ", Quote(ref.name())));
    ref.DiscardUnknownFields();
    ref.set_set_unix_micros(absl::ToUnixMicros(storage_.Now()));
    names.push_back(ref.name());
    size_bytes += ref.ByteSizeLong();
  }
  ASSIGN_OR_RETURN(const auto room, space_.Reserve(scope.home, size_bytes));
  std::vector<v1::Ref> standing;
  RETURN_IF_ERROR(UntilUncontested([&]() -> absl::Status {
    // Read first, so that the swap notices whatever changes after it.
    ASSIGN_OR_RETURN(
        auto rows, storage_.index.ReadRefs(scope.home, RowNames(space, names)));
    ASSIGN_OR_RETURN(standing, Get(scope, space, names));
    std::vector<RefChange> changes;
    for (size_t i = 0; i < refs.size(); ++i) {
      const bool same = SameTarget(standing[i], refs[i]);
      if (if_bound == IfBound::kRefuse && HasTarget(standing[i]) &&
          (!same || rows[i])) {
        continue;
      }
      standing[i] = refs[i];
      changes.push_back({std::move(rows[i]), ToRow(space, refs[i])});
    }
    return storage_.index.SwapRefs(scope.home, changes);
  }));
  return standing;
}

absl::StatusOr<std::vector<bool>> Refs::Delete(const Scope& scope,
                                               v1::Ref::Space space,
                                               Names names) {
  std::vector<bool> deleted(names.size());
  RETURN_IF_ERROR(UntilUncontested([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        auto rows, storage_.index.ReadRefs(scope.home, RowNames(space, names)));
    absl::flat_hash_set<absl::string_view> seen;
    std::vector<RefChange> changes;
    for (size_t i = 0; i < rows.size(); ++i) {
      deleted[i] = rows[i].has_value();
      if (deleted[i] && seen.insert(names[i]).second) {
        changes.push_back({.expected = std::move(rows[i])});
      }
    }
    return storage_.index.SwapRefs(scope.home, changes);
  }));
  return deleted;
}

absl::StatusOr<Refs::Page> Refs::List(const Scope& scope, v1::Ref::Space space,
                                      const std::string& prefix,
                                      const std::string& page_token) {
  const std::string row_prefix = RowName(space, prefix);
  const std::string first = RowName(space, std::max(prefix, page_token));
  std::set<std::string> found;
  for (const std::string& namespace_name : scope.readable) {
    size_t count = 0;
    RETURN_IF_ERROR(
        storage_.index.ListRefs(namespace_name, first, [&](const Ref& row) {
          if (!absl::StartsWith(row.name, row_prefix)) return false;
          found.insert(row.name.substr(1));
          return ++count <= limits::kBatchRefs;
        }));
  }
  std::vector<std::string> names(found.begin(), found.end());
  Page page;
  if (names.size() > limits::kBatchRefs) {
    page.next_page_token = names[limits::kBatchRefs];
    names.resize(limits::kBatchRefs);
  }
  ASSIGN_OR_RETURN(page.refs, Get(scope, space, names));
  std::erase_if(page.refs, std::not_fn(HasTarget));
  return page;
}

absl::Status Refs::Sweep(absl::FunctionRef<bool()> stopped) {
  ASSIGN_OR_RETURN(const auto usage, storage_.index.ListUsage());
  for (const auto& [name, used] : usage) {
    std::string from;
    do {
      if (stopped()) return absl::OkStatus();
      ASSIGN_OR_RETURN(from, SweepBatch(name, from));
    } while (!from.empty());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Refs::SweepBatch(const std::string& namespace_name,
                                             const std::string& from) {
  Index& index = storage_.index;
  std::vector<Ref> rows;
  std::string next;
  RETURN_IF_ERROR(index.ListRefs(namespace_name,
                                 std::max(from, RowName(v1::Ref::OBJECTS, "")),
                                 [&](const Ref& row) {
                                   if (rows.size() == limits::kBatchRefs)
                                     next = row.name;
                                   if (next.empty()) rows.push_back(row);
                                   return next.empty();
                                 }));
  std::vector<RefChange> changes;
  for (Ref& row : rows) {
    std::vector<v1::Ref> one(1);
    ASSIGN_OR_RETURN(one[0], FromRow(row));
    const absl::Duration age =
        storage_.Now() - absl::FromUnixMicros(one[0].set_unix_micros());
    const bool of_object = row.name.front() == v1::Ref::OBJECTS;
    if (age < (of_object ? kObjectRefLife : kHashRefLife)) continue;
    bool wanted = false;
    if (of_object) {
      ASSIGN_OR_RETURN(wanted,
                       IsMadeOrUsed(index, namespace_name, one[0].digest()));
    } else {
      ASSIGN_OR_RETURN(const Scope scope, namespaces_.Resolve(namespace_name));
      RETURN_IF_ERROR(ClearDangling(index, scope.readable, one));
      wanted = HasTarget(one[0]);
    }
    if (!wanted) changes.push_back({.expected = std::move(row)});
  }
  if (changes.empty()) return next;
  // If one was set again meanwhile, the next sweep gets the others.
  const absl::Status swapped = index.SwapRefs(namespace_name, changes);
  if (!absl::IsAborted(swapped)) RETURN_IF_ERROR(swapped);
  return next;
}

}  // namespace hasrun
