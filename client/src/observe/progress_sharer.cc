#include "client/src/observe/progress_sharer.h"

#include <algorithm>
#include <utility>

#include "client/src/observe/input_rules.h"
#include "client/src/observe/naming.h"
#include "client/src/observe/recording.h"
#include "common/limits.h"

namespace hasrun {
namespace {

// What decides between variants is read early.
constexpr size_t kMostAccesses = 50'000;
constexpr size_t kMostNameBytes = 16 * limits::kKiB;

// Progress is a watch list, then a short hash of each answer.
constexpr size_t kShortHashBytes = 8;

std::vector<std::string> ShortHashes(const Caller& caller,
                                     const WatchList& list) {
  Filler filler(caller, {});
  std::vector<std::string> hashes;
  for (const Answer* answer :
       filler.Fill(list).value_or(std::vector<const Answer*>())) {
    Recipe recipe;
    recipe.Add("", "", answer->value);
    caller.variable_rules.AddTo(answer->variables, recipe).IgnoreError();
    hashes.emplace_back(
        recipe.fingerprint().bytes().substr(0, kShortHashBytes));
  }
  return hashes;
}

}  // namespace

ProgressSharer::ProgressSharer(const Caller& caller,
                               std::vector<std::string> declared_outputs,
                               std::function<void(std::string)> share)
    : caller_(caller),
      declared_outputs_(std::move(declared_outputs)),
      share_(std::move(share)) {}

ProgressSharer::~ProgressSharer() {
  {
    const absl::MutexLock lock(&mu_);
    stopping_ = true;
  }
  if (thread_.joinable()) thread_.join();
}

void ProgressSharer::Add(absl::Span<const Access> accesses) {
  if (added_ > kMostAccesses) return;
  added_ += accesses.size();
  // Not before the tracer has been forked, which must find no lock held.
  if (!thread_.joinable()) thread_ = std::thread([this] { Run(); });
  const absl::MutexLock lock(&mu_);
  news_.insert(news_.end(), accesses.begin(), accesses.end());
}

void ProgressSharer::Run() {
  // A short step is over before sharing would pay.
  absl::Duration pause = absl::Milliseconds(250);
  while (true) {
    {
      const absl::MutexLock lock(&mu_);
      if (mu_.AwaitWithTimeout(absl::Condition(&stopping_), pause)) return;
      if (news_.empty()) continue;
      seen_.insert(seen_.end(), std::make_move_iterator(news_.begin()),
                   std::make_move_iterator(news_.end()));
      news_.clear();
    }
    Share();
    pause = std::min(2 * pause, absl::Seconds(4));
  }
}

void ProgressSharer::Share() {
  std::sort(seen_.begin(), seen_.end(), [](const Access& a, const Access& b) {
    return a.sequence < b.sequence;
  });
  const Circumstances circumstances =
      CircumstancesOf(caller_, declared_outputs_);
  const History history = History::Of(seen_);
  Scope scope(history, circumstances);
  Findings findings;
  FindInputs(history, circumstances, scope, findings).IgnoreError();
  std::erase_if(findings.needs, [&](const Need& need) {
    return need.kind != Condition::Kind::kContent ||
           caller_.roots.IsInstalled(need.subject);
  });
  // Files that exist say more than the many that are looked for in vain.
  std::stable_partition(findings.needs.begin(), findings.needs.end(),
                        [](const Need& need) { return need.seen.exists(); });
  WatchList list;
  size_t name_bytes = 0;
  for (NamedNeed& named : NameNeeds(findings.needs, caller_.roots, {})) {
    if ((name_bytes += named.condition.name.size() + kShortHashBytes) >
        kMostNameBytes)
      break;
    // Such a name may be only one of two readings of the path.
    if (named.need->relative || !named.condition.name.starts_with("..")) {
      list.push_back(std::move(named.condition));
    }
  }
  std::string progress;
  AppendString(EncodeWatchList(list), progress);
  for (const std::string& hash : ShortHashes(caller_, list)) progress += hash;
  share_(std::move(progress));
}

std::optional<std::string> FindFirstDifference(const Caller& caller,
                                               absl::string_view progress) {
  Decoder decoder(progress);
  const absl::StatusOr<WatchList> list =
      DecodeWatchList(decoder.ReadString().value_or(""));
  if (!list.ok()) return std::nullopt;
  const std::vector<std::string> ours = ShortHashes(caller, *list);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (decoder.ReadBytes(kShortHashBytes).value_or(ours[i]) != ours[i])
      return (*list)[i].name + ours[i];
  }
  return std::nullopt;
}

}  // namespace hasrun
