#include <tuple>
#include <utility>

#include "hasrun/v1/cache.grpc.pb.h"
#include "proto/convert.h"
#include "server/rpc/services.h"

namespace hasrun {
namespace {

// Appends a LookupResponse.Result, passing the stored entry through unparsed.
void AppendResult(absl::string_view entry, absl::Span<const BlobContent> blobs,
                  std::string& out) {
  using Result = v1::LookupResponse::Result;
  std::string encoded_blobs;
  for (const BlobContent& blob : blobs) {
    v1::Blob message;
    ToProto(blob.digest, message.mutable_digest());
    message.set_data(blob.bytes);
    AppendFieldHeader(Result::kBlobsFieldNumber, message.ByteSizeLong(),
                      encoded_blobs);
    std::ignore = message.AppendToString(&encoded_blobs);
  }
  AppendFieldHeader(
      v1::LookupResponse::kResultsFieldNumber,
      entry.empty() ? 0 : FieldBytes(entry.size()) + encoded_blobs.size(), out);
  if (entry.empty()) return;
  AppendFieldHeader(Result::kEntryFieldNumber, entry.size(), out);
  out.append(entry.data(), entry.size()).append(encoded_blobs);
}

using CacheMethods =
    Wrapped<v1::Cache::Service, v1::Cache::WithRawCallbackMethod_Lookup,
            v1::Cache::WithRawCallbackMethod_Publish,
            v1::Cache::WithRawCallbackMethod_ListEntries,
            v1::Cache::WithRawCallbackMethod_FindEntries,
            v1::Cache::WithRawCallbackMethod_ListKeys,
            v1::Cache::WithRawCallbackMethod_FindWatchLists>::Type;

class CacheService final : public CacheMethods {
 public:
  CacheService(Cache& cache, Dispatcher& dispatcher)
      : cache_(cache), dispatcher_(dispatcher) {}

 private:
  HASRUN_UNARY_METHOD(Lookup, v1::LookupRequest, std::string, Role::kReader,
                      LookupLane(cache_))
  HASRUN_UNARY_METHOD(Publish, v1::PublishRequest, v1::PublishResponse,
                      Role::kWriter, Lane::kWrite)
  HASRUN_UNARY_METHOD(ListEntries, v1::ListEntriesRequest,
                      v1::ListEntriesResponse, Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(FindEntries, v1::FindEntriesRequest,
                      v1::FindEntriesResponse, Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(ListKeys, v1::ListKeysRequest, v1::ListKeysResponse,
                      Role::kReader, Lane::kRead)
  HASRUN_UNARY_METHOD(FindWatchLists, v1::FindWatchListsRequest,
                      v1::FindWatchListsResponse, Role::kReader, Lane::kRead)

  absl::Status HandleLookup(const Caller& caller,
                            const v1::LookupRequest& request,
                            std::string& response) {
    constexpr size_t kUsualEntryBytes = 256;
    ASSIGN_OR_RETURN(const auto fingerprints,
                     ParseHashes("fingerprints", request.fingerprints()));
    response.reserve(fingerprints.size() * kUsualEntryBytes);
    return cache_.finder.Lookup(
        caller.scope, fingerprints, {request.inline_bytes(), request.peek()},
        [&](absl::string_view entry, absl::Span<const BlobContent> blobs) {
          AppendResult(entry, blobs, response);
        });
  }

  absl::Status HandlePublish(const Caller& caller, v1::PublishRequest& request,
                             v1::PublishResponse& response) {
    Publication publication{std::move(*request.mutable_entry())};
    if (!caller.user.empty()) {
      publication.entry.mutable_provenance()->set_user(caller.user);
    }
    ASSIGN_OR_RETURN(publication.blobs, ParseBlobs(request.blobs()));
    ASSIGN_OR_RETURN(publication.replaces,
                     ParseHashes("fingerprints", request.replaces()));
    RETURN_IF_ERROR(
        CheckCount("keys", request.keys_size(), limits::kEntryKeys));
    for (const v1::Key& key : request.keys()) {
      ASSIGN_OR_RETURN(publication.keys.emplace_back(), ParseKey(key));
    }
    ASSIGN_OR_RETURN(
        Published published,
        cache_.publisher.Publish(caller.scope, std::move(publication)));
    response.set_outcome(
        static_cast<v1::PublishResponse::Outcome>(published.outcome));
    if (published.outcome != Published::Outcome::kMissingBlobs) {
      *response.mutable_entry() = std::move(published.entry);
    }
    for (const Digest& digest : published.missing) {
      ToProto(digest, response.add_missing());
    }
    return absl::OkStatus();
  }

  absl::Status HandleListEntries(const Caller& caller,
                                 const v1::ListEntriesRequest& request,
                                 v1::ListEntriesResponse& response) {
    ListOptions options{.label = request.label(),
                        .user = request.user(),
                        .fingerprint_prefix = request.fingerprint_prefix(),
                        .page_token = request.page_token()};
    ASSIGN_OR_RETURN(options.page_size, ParsePageSize(request.page_size()));
    if (request.has_key()) {
      ASSIGN_OR_RETURN(options.key, ParseKey(request.key()));
    }
    if (request.conflicts()) {
      if (options.key) return InvalidArgument("ask for a key or for conflicts");
      options.key = kConflictKey;
    }
    ASSIGN_OR_RETURN(EntryPage page, cache_.finder.List(caller.scope, options));
    for (v1::Entry& entry : page.entries) {
      *response.add_entries() = std::move(entry);
    }
    response.set_next_page_token(page.next_page_token);
    return absl::OkStatus();
  }

  absl::Status HandleFindEntries(const Caller& caller,
                                 const v1::FindEntriesRequest& request,
                                 v1::FindEntriesResponse& response) {
    RETURN_IF_ERROR(
        CheckCount("keys", request.keys_size(), limits::kSearchKeys));
    ASSIGN_OR_RETURN(const auto keys, ParseHashes("keys", request.keys()));
    SearchOptions options;
    ASSIGN_OR_RETURN(options.role, ParseRole(request.role()));
    ASSIGN_OR_RETURN(options.limit, ParsePageSize(request.limit()));
    ASSIGN_OR_RETURN(options.limit_per_key,
                     ParsePageSize(request.limit_per_key()));
    ASSIGN_OR_RETURN(SearchResult found,
                     cache_.finder.Search(caller.scope, keys, options));
    for (v1::Entry& entry : found.entries) {
      *response.add_entries() = std::move(entry);
    }
    for (const std::vector<uint32_t>& positions : found.positions) {
      response.add_matches()->mutable_positions()->Add(positions.begin(),
                                                       positions.end());
    }
    return absl::OkStatus();
  }

  absl::Status HandleListKeys(const Caller& caller,
                              const v1::ListKeysRequest& request,
                              v1::ListKeysResponse& response) {
    ASSIGN_OR_RETURN(const Hash fingerprint,
                     Hash::FromBytes(request.fingerprint()));
    ASSIGN_OR_RETURN(const EntryKey::Role role, ParseRole(request.role()));
    ASSIGN_OR_RETURN(const std::vector<Hash> keys,
                     cache_.finder.ListKeys(caller.scope, fingerprint, role));
    for (const Hash& key : keys) response.add_keys(std::string(key.bytes()));
    return absl::OkStatus();
  }

  absl::Status HandleFindWatchLists(const Caller& caller,
                                    const v1::FindWatchListsRequest& request,
                                    v1::FindWatchListsResponse& response) {
    ASSIGN_OR_RETURN(const auto keys, ParseHashes("keys", request.keys()));
    ASSIGN_OR_RETURN(const auto skip,
                     ParseHashes("lists to skip", request.skip()));
    RETURN_IF_ERROR(CheckCount("lists", request.limit(), limits::kBatchItems));
    ASSIGN_OR_RETURN(auto lists, cache_.finder.FindWatchLists(
                                     caller.scope, keys, skip,
                                     std::max(request.limit(), 1U)));
    for (BlobContent& list : lists) {
      v1::Blob& blob = *response.add_lists();
      ToProto(list.digest, blob.mutable_digest());
      blob.set_data(std::move(list.bytes));
    }
    return absl::OkStatus();
  }

  Cache& cache_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewCacheService(Cache& cache,
                                               Dispatcher& dispatcher) {
  return std::make_unique<CacheService>(cache, dispatcher);
}

}  // namespace hasrun
