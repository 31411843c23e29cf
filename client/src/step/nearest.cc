#include "client/src/step/nearest.h"

#include <utility>

#include "client/src/explain/similarity.h"
#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

void Append(const std::vector<Hash>& more, std::vector<Hash>& keys) {
  keys.insert(keys.end(), more.begin(), more.end());
}

absl::StatusOr<std::vector<Difference>> CompareWith(
    Session& session, Keying& keying, const Declaration& declaration,
    const Entry& entry) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   FetchBytes(session, entry.recipe, {}, limits::kRecipeBytes));
  ASSIGN_OR_RETURN(const Recipe theirs, Recipe::Decode(bytes));
  ASSIGN_OR_RETURN(const Recipe ours,
                   keying.Counterpart(declaration, entry, theirs));
  return CompareRecipes(theirs, ours);
}

}  // namespace

absl::StatusOr<std::optional<Nearest>> FindNearest(
    Session& session, Keying& keying, const Declaration& declaration,
    uint32_t limit) {
  std::vector<Hash> keys;
  for (const Recipe* guess : keying.Guesses()) Append(NearKeys(*guess), keys);
  Append(NearKeys(declaration.recipe), keys);
  Append(FarKeys(declaration.recipe), keys);
  ASSIGN_OR_RETURN(std::vector<Entry> entries,
                   FindSimilar(session.connection(), keys, limit));
  std::optional<Nearest> nearest;
  for (Entry& entry : entries) {
    auto differences = CompareWith(session, keying, declaration, entry);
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
