#include "client/src/step/nearest.h"

#include <utility>

#include "client/src/explain/similarity.h"
#include "client/src/staging/download.h"
#include "client/src/staging/prefetch.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

void Append(const std::vector<Hash>& more, std::vector<Hash>& keys) {
  keys.insert(keys.end(), more.begin(), more.end());
}

absl::StatusOr<std::vector<Difference>> CompareWith(
    Session& session, Keying& keying, const Declaration& declaration,
    const Entry& entry, const BlobMap& at_hand) {
  ASSIGN_OR_RETURN(
      const std::string bytes,
      FetchBytes(session, entry.recipe, at_hand, limits::kRecipeBytes));
  ASSIGN_OR_RETURN(const Recipe theirs, Recipe::Decode(bytes));
  ASSIGN_OR_RETURN(const Recipe ours,
                   keying.Counterpart(declaration, entry, theirs, at_hand));
  return CompareRecipes(theirs, ours);
}

}  // namespace

std::vector<Hash> KeysOfSimilar(const Keying& keying,
                                const Declaration& declaration) {
  std::vector<Hash> keys;
  for (const Recipe* guess : keying.Guesses()) Append(NearKeys(*guess), keys);
  Append(NearKeys(declaration.recipe), keys);
  Append(FarKeys(declaration.recipe), keys);
  return keys;
}

absl::StatusOr<SimilarRuns> FetchSimilar(Session& session,
                                         absl::Span<const Hash> keys,
                                         uint32_t limit) {
  SimilarRuns similar;
  ASSIGN_OR_RETURN(similar.entries,
                   FindSimilar(session.connection(), keys, limit));
  std::vector<Digest> digests;
  for (const Entry& entry : similar.entries)
    digests.insert(digests.end(), {entry.recipe, entry.watch_list});
  RETURN_IF_ERROR(Prefetch(session, digests, similar.blobs));
  return similar;
}

absl::StatusOr<std::optional<Nearest>> FindNearest(
    Session& session, Keying& keying, const Declaration& declaration,
    SimilarRuns similar) {
  std::optional<Nearest> nearest;
  for (Entry& entry : similar.entries) {
    auto differences =
        CompareWith(session, keying, declaration, entry, similar.blobs);
    RETURN_IF_ERROR(session.activity.CheckCancelled());
    if (!differences.ok() || differences->empty()) continue;
    if (!nearest || differences->size() < nearest->differences.size()) {
      nearest = {std::move(entry), *std::move(differences)};
    }
    // Nothing could be nearer.
    if (nearest->differences.size() == 1) break;
  }
  return nearest;
}

std::string DescribeMiss(const Keying& keying,
                         const std::optional<Nearest>& nearest) {
  if (std::string obstacle = keying.Obstacle(); !obstacle.empty())
    return obstacle;
  if (!nearest) return "no earlier run is like it";
  return absl::StrCat("since ",
                      nearest->entry.fingerprint().ToString().substr(0, 12),
                      ", ", SummarizeDifferences(nearest->differences));
}

void AddSimilarKeys(const Recipe& declared, const Recipe& full,
                    Capture& capture) {
  std::vector<Hash> keys = NearKeys(declared);
  if (capture.has_watch_list()) Append(NearKeys(full), keys);
  Append(FarKeys(declared), keys);
  for (const Hash& key : keys) capture.AddKey(EntryKey::Role::kSimilar, key);
}

}  // namespace hasrun
