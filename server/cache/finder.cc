#include "server/cache/finder.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "common/status.h"
#include "common/text.h"
#include "common/tree.h"
#include "proto/convert.h"
#include "server/cache/entry_rules.h"

namespace hasrun {
namespace {

// Leaves room for one more entry, and for every miss of a full batch.
constexpr size_t kAnswerBytes = 3 * limits::kMiB;
// Of tags, lengths and a digest.
constexpr size_t kFramingBytes = 64;

// Picks the blobs that go along with one hit.
class Inliner {
 public:
  Inliner(Blobs& blobs, const Scope& scope, size_t room_bytes)
      : blobs_(blobs), scope_(scope), room_bytes_(room_bytes) {}

  // NotFound if one of them is missing or damaged.
  absl::StatusOr<std::vector<BlobContent>> Gather(
      absl::string_view encoded) && {
    ASSIGN_OR_RETURN(const v1::Entry entry, ParseStoredEntry(encoded));
    absl::flat_hash_set<Digest> trees;
    if (entry.has_standard_output()) Want(entry.standard_output());
    if (entry.has_standard_error()) Want(entry.standard_error());
    for (const v1::Output& output : entry.outputs()) {
      if (IsOutside(output)) continue;
      const Digest digest = Want(output.digest());
      if (output.kind() == v1::Output::TREE) trees.insert(digest);
    }
    RETURN_IF_ERROR(ReadWanted());
    for (const BlobContent& blob : contents_) {
      if (!trees.contains(blob.digest)) continue;
      // If it is damaged, the client finds that out and reports it.
      const Tree tree = Tree::Decode(blob.bytes).value_or(Tree());
      for (const TreeNode& node : tree.nodes()) Want(node.digest);
    }
    RETURN_IF_ERROR(ReadWanted());
    return std::move(contents_);
  }

 private:
  Digest Want(const v1::Digest& message) {
    return Want(FromProto(message).value_or(Digest()));
  }

  Digest Want(const Digest& digest) {
    if (!digest.empty() && digest.size_bytes() <= room_bytes_ &&
        seen_.size() < limits::kBatchItems && seen_.insert(digest).second) {
      room_bytes_ -= digest.size_bytes();
      wanted_.push_back(digest);
    }
    return digest;
  }

  absl::Status ReadWanted() {
    ASSIGN_OR_RETURN(auto contents, blobs_.Read(scope_, wanted_));
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (!contents[i]) return absl::NotFoundError(wanted_[i].ToString());
      contents_.push_back({wanted_[i], *std::move(contents[i])});
    }
    wanted_.clear();
    return absl::OkStatus();
  }

  Blobs& blobs_;
  const Scope& scope_;
  size_t room_bytes_;
  absl::flat_hash_set<Digest> seen_;
  std::vector<Digest> wanted_;
  std::vector<BlobContent> contents_;
};

}  // namespace

absl::StatusOr<Fingerprint> FirstWithPrefix(const std::string& prefix) {
  constexpr size_t kDigits = 2 * Hash::kSizeBytes;
  if (prefix.empty() || prefix.size() > kDigits ||
      prefix.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return InvalidArgument(Quote(prefix),
                           " is not the start of a fingerprint; give up to 64 "
                           "lower-case hexadecimal digits");
  }
  return Hash::Parse(prefix + std::string(kDigits - prefix.size(), '0'));
}

bool HasProvenance(const v1::Entry& entry, absl::string_view label,
                   absl::string_view user) {
  return (label.empty() || label == entry.provenance().label()) &&
         (user.empty() || user == entry.provenance().user());
}

absl::StatusOr<v1::Entry> ParseStoredEntry(absl::string_view encoded) {
  v1::Entry entry;
  if (!entry.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))) {
    return absl::DataLossError("an entry in the index is malformed");
  }
  return entry;
}

absl::Status Finder::Lookup(const Scope& scope,
                            absl::Span<const Fingerprint> fingerprints,
                            const LookupOptions& options, AnswerSink answer) {
  UseLog::Reading reading(use_log_, options.space, storage_.Now());
  const size_t inline_bytes =
      std::min(options.inline_bytes, limits::kBatchBytes);
  size_t answered = 0;
  size_t answer_bytes = 0;
  uint64_t hits = 0;
  uint64_t sent_bytes = 0;
  absl::Duration saved;
  absl::Status failure;
  const auto visit = [&](const EntryView* entry) {
    const Fingerprint& fingerprint = fingerprints[answered];
    std::vector<BlobContent> contents;
    if (entry && reading.IsLeaving(entry->namespace_name, fingerprint)) {
      entry = nullptr;
    }
    if (entry && inline_bytes > 0) {
      auto found = Inliner(blobs_, scope, inline_bytes).Gather(entry->encoded);
      if (found.ok()) {
        contents = *std::move(found);
      } else {
        if (!absl::IsNotFound(found.status())) failure = found.status();
        entry = nullptr;
      }
    }
    if (entry) {
      uint64_t blob_bytes = 0;
      for (const BlobContent& blob : contents) blob_bytes += blob.bytes.size();
      answer_bytes += entry->encoded.size() + blob_bytes +
                      (1 + contents.size()) * kFramingBytes;
      if (answer_bytes > kAnswerBytes && answered > 0) return false;
      sent_bytes += blob_bytes;
      ++hits;
      saved += entry->cost;
      if (!options.peek) reading.Hit(entry->namespace_name, fingerprint);
    }
    answer(entry ? entry->encoded : "", contents);
    ++answered;
    return failure.ok();
  };
  RETURN_IF_ERROR(storage_.index.ReadEntries(scope.readable, options.space,
                                             fingerprints, visit));
  RETURN_IF_ERROR(failure);
  Counters& counters = storage_.counters;
  counters.bytes_sent += sent_bytes;
  if (options.peek) return absl::OkStatus();
  counters.hits += hits;
  counters.misses += answered - hits;
  counters.saved_micros += absl::ToInt64Microseconds(saved);
  return absl::OkStatus();
}

absl::StatusOr<EntryPage> Finder::List(const Scope& scope,
                                       const ListOptions& options) {
  // A filter that matches little gives short pages rather than slow ones.
  constexpr size_t kEntriesExamined = limits::kBatchItems;
  EntryQuery query{.namespaces = scope.readable,
                   .key = options.key,
                   .after = options.page_token};
  if (!options.fingerprint_prefix.empty()) {
    ASSIGN_OR_RETURN(query.first_fingerprint,
                     FirstWithPrefix(options.fingerprint_prefix));
  }
  EntryPage page;
  std::vector<EntryId> ids;
  std::string last_cursor;
  size_t examined = 0;
  size_t page_bytes = 0;
  absl::Status failure;
  RETURN_IF_ERROR(storage_.index.ListEntries(
      query, [&](absl::string_view cursor, const Fingerprint& fingerprint,
                 const EntryView& stored) {
        if (!absl::StartsWith(fingerprint.ToString(),
                              options.fingerprint_prefix)) {
          return false;
        }
        if (page.entries.size() == options.page_size ||
            page_bytes > kAnswerBytes || examined++ == kEntriesExamined) {
          page.next_page_token = last_cursor;
          return false;
        }
        last_cursor = std::string(cursor);
        absl::StatusOr<v1::Entry> entry = ParseStoredEntry(stored.encoded);
        failure = entry.status();
        if (entry.ok() && HasProvenance(*entry, options.label, options.user)) {
          if (options.key == kConflictKey) {
            ids.push_back({std::string(stored.namespace_name), fingerprint});
          }
          page_bytes += stored.encoded.size() + kFramingBytes;
          page.entries.push_back(*std::move(entry));
        }
        return failure.ok();
      }));
  RETURN_IF_ERROR(failure);
  ASSIGN_OR_RETURN(const auto stats, storage_.index.ReadStats(ids));
  for (size_t i = 0; i < stats.size(); ++i) {
    page.entries[i].set_conflicts(stats[i] ? stats[i]->conflicts : 1);
  }
  return page;
}

absl::StatusOr<SearchResult> Finder::Search(const Scope& scope,
                                            absl::Span<const Hash> keys,
                                            const SearchOptions& options) {
  SearchResult result;
  absl::flat_hash_map<Fingerprint, uint32_t> known;
  size_t answer_bytes = 0;
  absl::Status failure;
  for (const Hash& key : keys) {
    std::vector<uint32_t> positions;
    const auto visit = [&](absl::string_view, const Fingerprint& fingerprint,
                           const EntryView& stored) {
      const auto [found, fresh] =
          known.try_emplace(fingerprint, result.entries.size());
      if (fresh) {
        absl::StatusOr<v1::Entry> entry = ParseStoredEntry(stored.encoded);
        failure = entry.status();
        if (!entry.ok()) return false;
        result.entries.push_back(*std::move(entry));
        answer_bytes += stored.encoded.size() + kFramingBytes;
      }
      positions.push_back(found->second);
      answer_bytes += sizeof(uint32_t);
      return positions.size() < options.limit_per_key &&
             result.entries.size() < options.limit &&
             answer_bytes <= kAnswerBytes;
    };
    RETURN_IF_ERROR(storage_.index.ListEntries(
        {.namespaces = scope.readable, .key = {{options.role, key}}}, visit));
    RETURN_IF_ERROR(failure);
    // A key that was cut short does better at the head of the next call.
    const bool full = answer_bytes > kAnswerBytes;
    if (!full || result.positions.empty()) {
      result.positions.push_back(std::move(positions));
    }
    if (full || result.entries.size() == options.limit) break;
  }
  return result;
}

absl::StatusOr<std::vector<Hash>> Finder::ListKeys(
    const Scope& scope, const Fingerprint& fingerprint, EntryKey::Role role) {
  std::vector<Hash> values;
  for (const std::string& name : scope.readable) {
    ASSIGN_OR_RETURN(const std::vector<EntryKey> keys,
                     storage_.index.ReadKeys({name, fingerprint}));
    for (const EntryKey& key : keys) {
      if (key.role == role) values.push_back(key.value);
    }
    if (!keys.empty()) break;
  }
  return values;
}

absl::StatusOr<std::vector<BlobContent>> Finder::FindWatchLists(
    const Scope& scope, absl::Span<const Hash> keys,
    absl::Span<const Hash> skip, size_t limit) {
  // Of a key with more lists than this, the newest may not come first.
  constexpr size_t kListsRanked = 256;
  absl::flat_hash_set<Hash> seen(skip.begin(), skip.end());
  std::vector<BlobContent> lists;
  size_t room_bytes = limits::kBatchBytes;
  for (const Hash& key : keys) {
    for (const std::string& name : scope.readable) {
      ASSIGN_OR_RETURN(const std::vector<Digest> found,
                       storage_.index.FindWatchLists(
                           name, key, skip.size() + limit + kListsRanked));
      for (const Digest& digest : found) {
        if (!seen.insert(digest.hash()).second) continue;
        std::optional<std::string> bytes = "";
        if (digest.size_bytes() <= room_bytes) {
          ASSIGN_OR_RETURN(bytes, blobs_.ReadVerified(scope, digest));
        }
        if (!bytes) continue;
        room_bytes -= bytes->size();
        storage_.counters.bytes_sent += bytes->size();
        lists.push_back({digest, *std::move(bytes)});
        if (lists.size() == limit) return lists;
      }
    }
  }
  return lists;
}

}  // namespace hasrun
