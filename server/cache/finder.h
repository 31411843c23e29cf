#ifndef HASRUN_SERVER_CACHE_FINDER_H_
#define HASRUN_SERVER_CACHE_FINDER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "hasrun/v1/types.pb.h"
#include "server/cache/blobs.h"
#include "server/cache/use_log.h"

namespace hasrun {

// DataLoss unless `encoded` is an entry.
absl::StatusOr<v1::Entry> ParseStoredEntry(absl::string_view encoded);

// The first fingerprint that starts with these hexadecimal digits.
absl::StatusOr<Fingerprint> FirstWithPrefix(const std::string& prefix);

// An empty label or user matches any.
bool HasProvenance(const v1::Entry& entry, absl::string_view label,
                   absl::string_view user);

struct BlobContent {
  Digest digest;
  std::string bytes;
};

struct LookupOptions {
  // How many bytes of each hit's blobs to send along.
  size_t inline_bytes = 0;
  // Hits count neither as use nor as time saved.
  bool peek = false;
  KeySpace space = KeySpace::kRecipe;
};

struct ListOptions {
  // Each that is set must match.
  std::string label;
  std::string user;
  std::optional<EntryKey> key;
  std::string fingerprint_prefix;
  size_t page_size = 0;
  std::string page_token;
};

struct EntryPage {
  std::vector<v1::Entry> entries;
  // Empty after the last page.
  std::string next_page_token;
};

struct SearchOptions {
  EntryKey::Role role = EntryKey::Role::kMade;
  size_t limit = 0;
  size_t limit_per_key = 0;
};

struct SearchResult {
  // Each once.
  std::vector<v1::Entry> entries;
  // Into `entries`, for each key that was searched.
  std::vector<std::vector<uint32_t>> positions;
};

// Answers questions about entries, each in no more than fits one message.
// Thread-safe; calls may wait on disk, but write only to withdraw damage.
class Finder {
 public:
  // Gets an entry as it is stored, which is empty for a miss.
  using AnswerSink = absl::FunctionRef<void(absl::string_view encoded,
                                            absl::Span<const BlobContent>)>;

  Finder(Storage& storage, Blobs& blobs, UseLog& use_log)
      : storage_(storage), blobs_(blobs), use_log_(use_log) {}

  // Answers in order, until the message is full.
  absl::Status Lookup(const Scope& scope,
                      absl::Span<const Fingerprint> fingerprints,
                      const LookupOptions& options, AnswerSink answer);

  absl::StatusOr<EntryPage> List(const Scope& scope,
                                 const ListOptions& options);

  // Goes through the keys in order, until the limit or the message is full.
  absl::StatusOr<SearchResult> Search(const Scope& scope,
                                      absl::Span<const Hash> keys,
                                      const SearchOptions& options);

  absl::StatusOr<std::vector<Hash>> ListKeys(const Scope& scope,
                                             const Fingerprint& fingerprint,
                                             EntryKey::Role role);

  // The bytes are left out of lists that don't fit.
  absl::StatusOr<std::vector<BlobContent>> FindWatchLists(
      const Scope& scope, absl::Span<const Hash> keys,
      absl::Span<const Hash> skip, size_t limit);

 private:
  Storage& storage_;
  Blobs& blobs_;
  UseLog& use_log_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_FINDER_H_
