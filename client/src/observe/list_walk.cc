#include "client/src/observe/list_walk.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// What a miss may cost. The keys put the right list among the first few, unless
// the command reads its files in another order each time.
constexpr size_t kFewestLists = 16;
constexpr size_t kMostLists = 64;
constexpr size_t kEnoughBytes = 2 * limits::kMiB;

std::string MemoryKey(const Fingerprint& declared) {
  return absl::StrCat("list-1:", declared.bytes());
}

class Walk {
 public:
  Walk(const Caller& caller, Filler& filler, const Recipe& declared)
      : caller_(caller),
        filler_(filler),
        declared_(declared),
        root_(declared.fingerprint()) {}

  absl::Status Run(
      absl::FunctionRef<absl::StatusOr<bool>(std::vector<Candidate>&)> visit) {
    Session& session = caller_.session;
    std::vector<Candidate> candidates;
    if (std::string last = RecallList(session, root_); !last.empty()) {
      RETURN_IF_ERROR(Consider(std::move(last), candidates));
    }
    for (uint32_t count = 1;;
         count = std::min<uint32_t>(2 * count, kFewestLists)) {
      if (!candidates.empty()) {
        ASSIGN_OR_RETURN(const bool done, visit(candidates));
        if (done) return absl::OkStatus();
      }
      if (seen_.size() >= (bytes_ < kEnoughBytes ? kMostLists : kFewestLists))
        return absl::OkStatus();
      ASSIGN_OR_RETURN(std::vector<FoundList> lists,
                       FindWatchLists(session.connection(),
                                      NextKeys(candidates), seen_, count));
      if (lists.empty()) return absl::OkStatus();
      candidates.clear();
      for (FoundList& list : lists) RETURN_IF_ERROR(Consider(list, candidates));
    }
  }

 private:
  // The most specific first.
  std::vector<Hash> NextKeys(const std::vector<Candidate>& missed) const {
    std::vector<std::pair<size_t, Hash>> ranked = {{0, root_}};
    for (const Candidate& candidate : missed) {
      size_t depth = 0;
      for (const Hash& key :
           candidate.filled.Keys(root_, caller_.variable_rules)) {
        ranked.emplace_back(depth++, key);
      }
    }
    std::sort(ranked.rbegin(), ranked.rend());
    absl::flat_hash_set<Hash> listed;
    std::vector<Hash> keys;
    for (const auto& [depth, key] : ranked) {
      if (listed.insert(key).second) keys.push_back(key);
    }
    return keys;
  }

  absl::Status Consider(FoundList& list, std::vector<Candidate>& candidates) {
    if (list.bytes.empty()) {
      list.bytes =
          FetchBytes(caller_.session, list.digest, {}, limits::kRecipeBytes)
              .value_or("");
    }
    if (!list.bytes.empty()) return Consider(std::move(list.bytes), candidates);
    seen_.push_back(list.digest.hash());
    return absl::OkStatus();
  }

  // A list that this caller can't use is passed over.
  absl::Status Consider(std::string bytes, std::vector<Candidate>& candidates) {
    seen_.push_back(Hash::Of(bytes));
    bytes_ += bytes.size();
    absl::StatusOr<WatchList> list = DecodeWatchList(bytes);
    if (!list.ok()) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::vector<const Answer*> answers, filler_.Fill(*list));
    FilledList filled{*std::move(list), std::move(answers)};
    absl::StatusOr<Recipe> recipe =
        filled.ToRecipe(declared_, caller_.variable_rules);
    if (!recipe.ok()) return absl::OkStatus();
    const Fingerprint fingerprint = recipe->fingerprint();
    candidates.push_back(
        {std::move(bytes), std::move(filled), *std::move(recipe), fingerprint});
    return absl::OkStatus();
  }

  const Caller& caller_;
  Filler& filler_;
  const Recipe& declared_;
  const Fingerprint root_;
  std::vector<Hash> seen_;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status WalkLists(
    const Caller& caller, Filler& filler, const Recipe& declared,
    absl::FunctionRef<absl::StatusOr<bool>(std::vector<Candidate>&)> visit) {
  return Walk(caller, filler, declared).Run(visit);
}

std::string RecallList(Session& session, const Fingerprint& declared) {
  return session.store.Get(MemoryKey(declared));
}

void RememberList(Session& session, const Recipe& declared,
                  const std::string& bytes) {
  const std::string key = MemoryKey(declared.fingerprint());
  bool known = false;
  session.store.Read(
      [&](LocalStore::Getter get) { known = get(key) == bytes; });
  if (!known) session.store.Put({{key, bytes}});
}

}  // namespace hasrun
