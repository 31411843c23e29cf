#include "server/cache/publisher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/status.h"
#include "common/tree.h"
#include "hasrun/recipe.h"
#include "server/cache/entry_rules.h"
#include "server/cache/finder.h"

namespace hasrun {
namespace {

constexpr uint64_t kLargeBytes = 4 * limits::kMiB;
// For those who hit an entry just before it was replaced.
constexpr absl::Duration kReplacedHold = absl::Minutes(10);

// The recipe and the trees of an entry, as far as they could be read.
struct Manifests {
  std::vector<TreeChildren> trees;
  std::vector<Digest> missing;
};

absl::StatusOr<Manifests> ReadManifests(Blobs& blobs, const Scope& scope,
                                        absl::Span<const ClaimedBlob> sent,
                                        const EntryParts& parts) {
  Manifests manifests;
  const auto read =
      [&](const Digest& digest) -> absl::StatusOr<std::optional<std::string>> {
    const auto* found = std::ranges::find(sent, digest, &ClaimedBlob::digest);
    if (found != sent.end()) return std::string(found->bytes);
    ASSIGN_OR_RETURN(auto bytes, blobs.ReadVerified(scope, digest));
    if (!bytes) manifests.missing.push_back(digest);
    return bytes;
  };
  ASSIGN_OR_RETURN(const auto recipe, read(parts.recipe));
  if (recipe) RETURN_IF_ERROR(Recipe::Check(*recipe));
  size_t nodes = 0;
  for (const Digest& digest : parts.trees) {
    ASSIGN_OR_RETURN(const auto bytes, read(digest));
    if (!bytes) continue;
    ASSIGN_OR_RETURN(const Tree tree, Tree::Decode(*bytes));
    nodes += tree.nodes().size();
    if (nodes > limits::kTreeNodes) {
      return InvalidArgument("the entry's trees are past the limit of ",
                             limits::kTreeNodes, " files and directories");
    }
    manifests.trees.push_back({digest, tree.Children()});
  }
  return manifests;
}

uint64_t TotalBytes(absl::Span<const Digest> digests) {
  uint64_t total = 0;
  for (const Digest& digest : digests) total += digest.size_bytes();
  return total;
}

// Holds what is there, so that the next try needs only what this one names.
absl::StatusOr<Published> AskForBlobs(Storage& storage, const Scope& scope,
                                      const NewEntry& entry,
                                      std::vector<Digest> missing) {
  const std::vector<Digest> all = AllBlobs(entry);
  for (size_t first = 0; first < all.size(); first += limits::kBatchItems) {
    const auto batch = absl::MakeSpan(all).subspan(first, limits::kBatchItems);
    ASSIGN_OR_RETURN(const auto positions,
                     storage.index.HoldBlobs(scope, batch, storage.NewHold(),
                                             Durability::kDeferred));
    for (const uint32_t i : positions) missing.push_back(batch[i]);
  }
  std::sort(missing.begin(), missing.end());
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  missing.resize(std::min(missing.size(), limits::kBatchItems));
  return Published{.outcome = Published::Outcome::kMissingBlobs,
                   .missing = std::move(missing)};
}

NewEntry Describe(Publication& publication, EntryParts parts,
                  std::vector<TreeChildren> trees, absl::Time now) {
  Stamp(now, publication.entry);
  NewEntry entry{.fingerprint = parts.recipe.hash(),
                 .encoded = publication.entry.SerializeAsString(),
                 .created = now,
                 .cost = absl::Microseconds(
                     publication.entry.provenance().duration_micros()),
                 .blobs = std::move(parts.blobs),
                 .trees = std::move(trees),
                 .keys = std::move(publication.keys),
                 .watch_list = parts.watch_list,
                 .replaces = std::move(publication.replaces)};
  std::sort(entry.keys.begin(), entry.keys.end());
  entry.keys.erase(std::unique(entry.keys.begin(), entry.keys.end()),
                   entry.keys.end());
  return entry;
}

}  // namespace

std::vector<Digest> AllBlobs(const NewEntry& entry) {
  std::vector<Digest> all = entry.blobs;
  for (const TreeChildren& tree : entry.trees) {
    all.push_back(tree.tree);
    all.insert(all.end(), tree.children.begin(), tree.children.end());
  }
  return all;
}

absl::StatusOr<AddEntryResult> Publisher::Add(const Scope& scope,
                                              NewEntry& entry) {
  const std::vector<Digest> all = AllBlobs(entry);
  entry.size_bytes = entry.encoded.size() + TotalBytes(all) +
                     RowBytes(all.size(), entry.keys.size());
  entry.hold_replaced_until = entry.created + kReplacedHold;
  entry.ends_holds_until = storage_.NewHold().until;
  // A reference to a blob takes about as much as a key.
  const uint64_t row_bytes = RowBytes(1, entry.keys.size() + all.size());
  ASSIGN_OR_RETURN(
      const auto room,
      space_.Reserve(scope.home, entry.encoded.size() + row_bytes));
  return storage_.index.AddEntry(scope, entry);
}

absl::StatusOr<Published> Publisher::Publish(const Scope& scope,
                                             Publication publication) {
  ASSIGN_OR_RETURN(EntryParts parts, CheckEntry(publication.entry));
  RETURN_IF_ERROR(Verify(publication.blobs));
  const bool large =
      parts.recipe.size_bytes() + TotalBytes(parts.trees) > kLargeBytes;
  const absl::MutexLockMaybe turn(large ? &large_turn_ : nullptr);
  ASSIGN_OR_RETURN(Manifests manifests,
                   ReadManifests(blobs_, scope, publication.blobs, parts));
  NewEntry entry = Describe(publication, std::move(parts),
                            std::move(manifests.trees), storage_.Now());

  // The entry's sync covers these.
  RETURN_IF_ERROR(
      blobs_.Write(scope, publication.blobs, Durability::kDeferred));
  if (!manifests.missing.empty()) {
    return AskForBlobs(storage_, scope, entry, std::move(manifests.missing));
  }
  ASSIGN_OR_RETURN(AddEntryResult result, Add(scope, entry));
  if (!result.missing.empty()) {
    return AskForBlobs(storage_, scope, entry, std::move(result.missing));
  }
  Counters& counters = storage_.counters;
  if (!result.existing) {
    ++counters.stored;
    return Published{Published::Outcome::kStored, std::move(publication.entry)};
  }
  ASSIGN_OR_RETURN(v1::Entry first, ParseStoredEntry(*result.existing));
  const bool same = SameResult(first, publication.entry);
  if (!same) {
    RETURN_IF_ERROR(
        storage_.index.RecordConflict({scope.home, entry.fingerprint}));
  }
  ++(same ? counters.already_stored : counters.conflicts);
  return Published{
      same ? Published::Outcome::kAlreadyStored : Published::Outcome::kConflict,
      std::move(first)};
}

}  // namespace hasrun
