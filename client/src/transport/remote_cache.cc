#include "client/src/transport/remote_cache.h"

#include <algorithm>
#include <utility>

#include "client/src/transport/connection.h"
#include "client/src/transport/entry_proto.h"
#include "common/limits.h"
#include "common/status.h"
#include "hasrun/v1/cache.grpc.pb.h"
#include "proto/convert.h"

namespace hasrun {
namespace {

using Stub = v1::Cache::Stub;

// A step waits for a lookup, so a server that hangs is given up on early.
constexpr absl::Duration kLookupTimeout = absl::Seconds(4);
constexpr absl::Duration kListTimeout = absl::Seconds(30);
// The server indexes every file of a new tree.
constexpr absl::Duration kPublishTimeout = absl::Minutes(5);

template <typename Field>
void AddHashes(absl::Span<const Hash> hashes, Field* field) {
  field->Reserve(static_cast<int>(hashes.size()));
  for (const Hash& hash : hashes) {
    field->Add()->assign(hash.bytes().data(), Hash::kSizeBytes);
  }
}

void ToProto(const EntryKey& key, v1::Key* message) {
  message->set_role(static_cast<v1::Key::Role>(key.role));
  message->set_value(std::string(key.value.bytes()));
}

absl::Status TakeHit(v1::LookupResponse::Result& result,
                     const Fingerprint& asked, Activity& activity, Hit& hit) {
  ASSIGN_OR_RETURN(hit.entry, FromProto(result.entry()));
  if (hit.entry.fingerprint() != asked) {
    return absl::InternalError("the server answered with another entry");
  }
  // Keyed by what they are, so damaged bytes are simply never asked for.
  for (v1::Blob& blob : *result.mutable_blobs()) {
    activity.bytes_downloaded += blob.data().size();
    const Digest digest = Digest::Of(blob.data());
    hit.blobs.emplace(digest, std::move(*blob.mutable_data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FindEntriesResponse> FindEntries(Connection& connection,
                                                    EntryKey::Role role,
                                                    absl::Span<const Hash> keys,
                                                    uint32_t limit,
                                                    uint32_t limit_per_key) {
  v1::FindEntriesRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  request.set_role(static_cast<v1::Key::Role>(role));
  AddHashes(keys.subspan(0, limits::kSearchKeys), request.mutable_keys());
  request.set_limit(limit);
  request.set_limit_per_key(limit_per_key);
  return connection.Call(kLookupTimeout, &Stub::FindEntries, request);
}

}  // namespace

absl::StatusOr<std::vector<std::optional<Hit>>> LookupEntries(
    Connection& connection, absl::Span<const Fingerprint> fingerprints,
    LookupOptions options) {
  std::vector<std::optional<Hit>> hits;
  hits.reserve(fingerprints.size());
  while (hits.size() < fingerprints.size()) {
    // An entry is a dozen messages, and allocating each would cost more than
    // the server takes to find it.
    google::protobuf::ArenaOptions sizes;
    sizes.max_block_size = 64 * limits::kKiB;
    google::protobuf::Arena arena(sizes);
    auto& request = *v1::LookupRequest::default_instance().New(&arena);
    auto& response = *v1::LookupResponse::default_instance().New(&arena);
    request.set_namespace_name(connection.settings().namespace_name);
    request.set_inline_bytes(options.inline_bytes);
    request.set_peek(options.peek);
    AddHashes(fingerprints.subspan(hits.size(), limits::kBatchItems),
              request.mutable_fingerprints());
    const absl::Duration timeout =
        kLookupTimeout + request.fingerprints_size() * absl::Milliseconds(10);
    RETURN_IF_ERROR(connection.Call(
        timeout, [&](const auto& channel, grpc::ClientContext& context) {
          return FromGrpc(Stub(channel).Lookup(&context, request, &response));
        }));
    if (response.results().empty() ||
        response.results_size() > request.fingerprints_size()) {
      return absl::InternalError("the server's answers don't fit the lookup");
    }
    for (v1::LookupResponse::Result& result : *response.mutable_results()) {
      const Fingerprint& asked = fingerprints[hits.size()];
      std::optional<Hit>& hit = hits.emplace_back();
      if (!result.has_entry()) continue;
      RETURN_IF_ERROR(
          TakeHit(result, asked, connection.activity(), hit.emplace()));
    }
  }
  return hits;
}

absl::StatusOr<Published> PublishEntry(Connection& connection,
                                       const Publication& publication,
                                       const BlobMap& blobs) {
  v1::PublishRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  ToProto(publication.entry, request.mutable_entry());
  for (const EntryKey& key : publication.keys) ToProto(key, request.add_keys());
  AddHashes(publication.replaces, request.mutable_replaces());
  uint64_t size_bytes = 0;
  for (const auto& [digest, bytes] : blobs) {
    v1::Blob* blob = request.add_blobs();
    ToProto(digest, blob->mutable_digest());
    blob->set_data(bytes);
    size_bytes += bytes.size();
  }
  ASSIGN_OR_RETURN(const v1::PublishResponse response,
                   connection.Call(kPublishTimeout, &Stub::Publish, request));
  connection.activity().bytes_uploaded += size_bytes;

  Published published{Published::Outcome::kStored};
  switch (response.outcome()) {
    case v1::PublishResponse::STORED:
      break;
    case v1::PublishResponse::ALREADY_STORED:
      published.outcome = Published::Outcome::kAlreadyStored;
      break;
    case v1::PublishResponse::CONFLICT:
      published.outcome = Published::Outcome::kConflict;
      break;
    case v1::PublishResponse::MISSING_BLOBS:
      return Published{Published::Outcome::kMissingBlobs};
    default:
      return absl::InternalError("the server's answer needs a newer hasrun");
  }
  ASSIGN_OR_RETURN(published.entry, FromProto(response.entry()));
  return published;
}

absl::StatusOr<std::vector<Entry>> ListEntries(Connection& connection,
                                               const EntryFilter& filter,
                                               size_t limit) {
  constexpr size_t kPageSize = 1000;
  v1::ListEntriesRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  request.set_label(filter.label);
  request.set_user(filter.user);
  request.set_fingerprint_prefix(filter.fingerprint_prefix);
  request.set_conflicts(filter.conflicts);
  if (filter.key) ToProto(*filter.key, request.mutable_key());
  std::vector<Entry> entries;
  while (entries.size() < limit) {
    request.set_page_size(std::min(limit - entries.size(), kPageSize));
    ASSIGN_OR_RETURN(
        const v1::ListEntriesResponse response,
        connection.Call(kListTimeout, &Stub::ListEntries, request));
    for (const v1::Entry& entry : response.entries()) {
      ASSIGN_OR_RETURN(entries.emplace_back(), FromProto(entry));
    }
    if (response.next_page_token().empty()) break;
    request.set_page_token(response.next_page_token());
  }
  return entries;
}

absl::StatusOr<std::vector<Entry>> FindSimilar(Connection& connection,
                                               absl::Span<const Hash> keys,
                                               uint32_t limit) {
  std::vector<Entry> entries;
  if (keys.empty() || limit == 0) return entries;
  ASSIGN_OR_RETURN(
      const v1::FindEntriesResponse response,
      FindEntries(connection, EntryKey::Role::kSimilar, keys, limit, limit));
  for (const v1::Entry& entry : response.entries()) {
    ASSIGN_OR_RETURN(entries.emplace_back(), FromProto(entry));
  }
  return entries;
}

absl::StatusOr<std::vector<std::vector<Entry>>> FindEntriesByKey(
    Connection& connection, EntryKey::Role role, absl::Span<const Hash> keys,
    uint32_t limit_per_key) {
  const absl::Status misfit =
      absl::InternalError("the server's answers don't fit the search");
  std::vector<std::vector<Entry>> found;
  while (found.size() < keys.size()) {
    ASSIGN_OR_RETURN(const v1::FindEntriesResponse response,
                     FindEntries(connection, role, keys.subspan(found.size()),
                                 limits::kBatchItems, limit_per_key));
    if (response.matches().empty() ||
        found.size() + response.matches_size() > keys.size()) {
      return misfit;
    }
    for (const auto& matches : response.matches()) {
      std::vector<Entry>& entries = found.emplace_back();
      for (const int64_t position : matches.positions()) {
        if (position >= response.entries_size()) return misfit;
        ASSIGN_OR_RETURN(
            entries.emplace_back(),
            FromProto(response.entries(static_cast<int>(position))));
      }
    }
  }
  return found;
}

absl::StatusOr<std::vector<Hash>> ListKeys(Connection& connection,
                                           const Fingerprint& fingerprint,
                                           EntryKey::Role role) {
  v1::ListKeysRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  request.set_fingerprint(std::string(fingerprint.bytes()));
  request.set_role(static_cast<v1::Key::Role>(role));
  ASSIGN_OR_RETURN(const v1::ListKeysResponse response,
                   connection.Call(kListTimeout, &Stub::ListKeys, request));
  std::vector<Hash> keys;
  for (const std::string& key : response.keys()) {
    ASSIGN_OR_RETURN(keys.emplace_back(), Hash::FromBytes(key));
  }
  return keys;
}

absl::StatusOr<std::vector<FoundList>> FindWatchLists(
    Connection& connection, absl::Span<const Hash> keys,
    absl::Span<const Hash> skip, uint32_t limit) {
  v1::FindWatchListsRequest request;
  request.set_namespace_name(connection.settings().namespace_name);
  AddHashes(keys, request.mutable_keys());
  AddHashes(skip, request.mutable_skip());
  request.set_limit(limit);
  ASSIGN_OR_RETURN(
      v1::FindWatchListsResponse response,
      connection.Call(kLookupTimeout, &Stub::FindWatchLists, request));
  std::vector<FoundList> lists;
  for (v1::Blob& blob : *response.mutable_lists()) {
    connection.activity().bytes_downloaded += blob.data().size();
    FoundList& list = lists.emplace_back();
    ASSIGN_OR_RETURN(list.digest, FromProto(blob.digest()));
    if (Digest::Of(blob.data()) == list.digest) {
      list.bytes = std::move(*blob.mutable_data());
    }
  }
  return lists;
}

}  // namespace hasrun
