// The quick way to the results of steps that write no files: no locks, no
// leases, and one round trip for any number of them.
#include <optional>
#include <utility>

#include "client/agent/hosted_step.h"
#include "client/agent/operations.h"
#include "client/agent/values.h"
#include "client/src/observe/list_walk.h"
#include "client/src/staging/prefetch.h"
#include "client/src/step/declare.h"
#include "client/src/step/outage.h"
#include "common/status.h"

namespace hasrun::agent {
namespace {

// Past this, the values of a batch are left for the host to read.
constexpr uint64_t kAttachedBytes = 256 * limits::kMiB;

absl::StatusOr<Recipe> DeclaredRecipe(Host& host, HostedStep& hosted) {
  RETURN_IF_ERROR(hosted.Resolve(host));
  if (hosted.step.inputs.empty() && hosted.step.outputs.empty() &&
      hosted.work.implied_inputs.empty()) {
    return std::move(hosted.step.recipe);
  }
  ASSIGN_OR_RETURN(Declared declared,
                   Declared::Resolve(host.session, hosted.step, hosted.work));
  RETURN_IF_ERROR(declared.ReadInputs(host.session));
  Recipe& recipe = declared.declaration.recipe;
  // No entry has such a field.
  if (!declared.uncacheable.empty()) recipe.Add("uncacheable", "", "");
  return std::move(recipe);
}

// Any watch list may be tried on any step: an entry stands under the filled-in
// recipe only if its run met just those conditions.
class Search {
 public:
  Search(const Caller& caller, std::vector<Recipe> declared, bool peek)
      : caller_(caller),
        declared_(std::move(declared)),
        options_{peek ? 0 : kInlineValueBytes, peek},
        hits_(declared_.size()) {}

  absl::Status Run() {
    RETURN_IF_ERROR(TryOnMisses([&](size_t, const Fingerprint& declared) {
      return RecallList(caller_.session, declared);
    }));
    // Calls of one function mostly share a list, so one walk serves them all.
    // A walk that serves no other is the last.
    for (size_t i = 0; i < hits_.size(); ++i) {
      if (hits_[i]) continue;
      ASSIGN_OR_RETURN(std::string list, Walk(i));
      if (!hits_[i]) break;
      const size_t before = found_;
      RETURN_IF_ERROR(
          TryOnMisses([&](size_t, const Fingerprint&) { return list; }));
      if (found_ == before) break;
    }
    // `begin` sees to what is left after that.
    return hits_.size() > 1 ? TryOwnLists() : absl::OkStatus();
  }

  std::vector<std::optional<Hit>>& hits() { return hits_; }

 private:
  absl::Status TryOnMisses(
      absl::FunctionRef<std::string(size_t, const Fingerprint&)> list_for) {
    std::vector<size_t> positions;
    std::vector<Fingerprint> fingerprints;
    for (size_t i = 0; i < hits_.size(); ++i) {
      if (hits_[i]) continue;
      positions.push_back(i);
      Fingerprint& asked =
          fingerprints.emplace_back(declared_[i].fingerprint());
      const std::string bytes = list_for(i, asked);
      if (bytes.empty()) continue;
      WatchList list = DecodeWatchList(bytes).value_or(WatchList());
      if (list.empty()) continue;
      ASSIGN_OR_RETURN(auto answers, filler_.Fill(list));
      const absl::StatusOr<Recipe> recipe =
          FilledList{std::move(list), std::move(answers)}.ToRecipe(
              declared_[i], caller_.variable_rules);
      if (recipe.ok()) asked = recipe->fingerprint();
    }
    ASSIGN_OR_RETURN(auto hits, LookupEntries(caller_.session.connection(),
                                              fingerprints, options_));
    for (size_t i = 0; i < hits.size(); ++i) {
      found_ += hits[i].has_value() ? 1 : 0;
      hits_[positions[i]] = std::move(hits[i]);
    }
    return absl::OkStatus();
  }

  // Calls that each read another file have a list each. Tries that of one
  // earlier run for every miss.
  absl::Status TryOwnLists() {
    Session& session = caller_.session;
    std::vector<size_t> misses;
    std::vector<Hash> keys;
    for (size_t i = 0; i < hits_.size(); ++i) {
      if (hits_[i]) continue;
      misses.push_back(i);
      keys.push_back(declared_[i].fingerprint());
    }
    ASSIGN_OR_RETURN(const auto runs,
                     FindEntriesByKey(session.connection(),
                                      EntryKey::Role::kWatch, keys, 1));
    std::vector<Digest> digests(hits_.size());
    for (size_t i = 0; i < misses.size(); ++i) {
      if (!runs[i].empty()) digests[misses[i]] = runs[i].front().watch_list;
    }
    BlobMap lists;
    RETURN_IF_ERROR(Prefetch(session, digests, lists));
    if (lists.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(TryOnMisses(
        [&](size_t i, const Fingerprint&) { return lists[digests[i]]; }));
    for (const size_t i : misses) {
      if (hits_[i]) RememberList(session, declared_[i], lists[digests[i]]);
    }
    return absl::OkStatus();
  }

  // Returns the list that led to a hit.
  absl::StatusOr<std::string> Walk(size_t position) {
    std::string list;
    const auto visit =
        [&](std::vector<Candidate>& all) -> absl::StatusOr<bool> {
      std::vector<Fingerprint> fingerprints;
      fingerprints.reserve(all.size());
      for (const Candidate& one : all) fingerprints.push_back(one.fingerprint);
      ASSIGN_OR_RETURN(auto hits, LookupEntries(caller_.session.connection(),
                                                fingerprints, options_));
      for (size_t i = 0; i < hits.size(); ++i) {
        if (!hits[i]) continue;
        hits_[position] = std::move(hits[i]);
        list = std::move(all[i].bytes);
        RememberList(caller_.session, declared_[position], list);
        return true;
      }
      return false;
    };
    RETURN_IF_ERROR(WalkLists(caller_, filler_, declared_[position], visit));
    return list;
  }

  const Caller& caller_;
  const std::vector<Recipe> declared_;
  const LookupOptions options_;
  Filler filler_{caller_, {}};
  std::vector<std::optional<Hit>> hits_;
  size_t found_ = 0;
};

absl::Status Report(Session& session, std::vector<std::optional<Hit>>& hits,
                    const Fields& request, Reply& reply) {
  const bool whole_entries = request.Flag("entries");
  Values values(session);
  std::vector<bool> attached(hits.size());
  uint64_t room_bytes = request.Flag("peek") ? 0 : kAttachedBytes;
  for (size_t i = 0; i < hits.size(); ++i) {
    if (!hits[i]) continue;
    const Digest& value = hits[i]->entry.standard_output;
    if (value.size_bytes() > std::min(room_bytes, kAttachedValueBytes))
      continue;
    room_bytes -= value.size_bytes();
    values.Want(value, hits[i]->blobs);
    attached[i] = true;
  }
  RETURN_IF_ERROR(values.Fetch());
  Json& results = reply.header["results"] = Json::array();
  for (size_t i = 0; i < hits.size(); ++i) {
    Json& result = results.emplace_back();
    if (!hits[i]) continue;
    const Entry& entry = hits[i]->entry;
    if (attached[i]) {
      const std::string* value = values.Find(entry.standard_output);
      if (value == nullptr) continue;
      result["value"] = reply.Attach(*value);
    }
    if (!attached[i] || whole_entries) result["entry"] = reply.Describe(entry);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Find(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"step", "each", "peek", "entries"});
  HostedStep common = HostedStep::Read(host, request.Object("step"));
  const std::vector<Fields> each = request.Objects("each");
  const bool peek = request.Flag("peek");
  if (!common.observed) request.Fail("observed", "true for find; use lookup");
  RETURN_IF_ERROR(request.status());

  ObservedKeying keying(host.session, common.AsSubject(host));
  if (!keying.AddUpFront(common.step.recipe).ok())
    common.step.recipe.Add("uncacheable", "", "");
  std::vector<Recipe> declared;
  for (const Fields& own : each) {
    own.AllowOnly({"recipe", "inputs", "paths", "mentions", "outputs"});
    HostedStep hosted = common;
    hosted.AddOwn(own);
    if (!peek && !hosted.step.outputs.empty())
      request.Fail("outputs", "empty unless peeking; begin restores them");
    RETURN_IF_ERROR(request.status());
    ASSIGN_OR_RETURN(declared.emplace_back(), DeclaredRecipe(host, hosted));
    for (const std::string& notice : hosted.notices)
      reply.header["notices"].push_back(notice);
  }
  Search search(keying.caller(), std::move(declared), peek);
  const absl::Status searched =
      GuardAgainstOutage(host.session, false, [&] { return search.Run(); });
  // A file that is being written is a miss.
  if (!absl::IsAborted(searched)) RETURN_IF_ERROR(searched);
  return Report(host.session, search.hits(), request, reply);
}

}  // namespace hasrun::agent
