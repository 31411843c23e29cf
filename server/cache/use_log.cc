#include "server/cache/use_log.h"

#include <algorithm>

#include "common/status.h"

namespace hasrun {
namespace {

// Between two flushes. Later hits aren't counted, which bounds both the memory
// and the share of the machine that goes to counting.
constexpr size_t kHitsKept = size_t{1} << 19;
// So that writers get their turns in between.
constexpr size_t kUsesAtOnce = 1000;

}  // namespace

UseLog::Reading::Reading(UseLog& log, KeySpace space,
                         absl::Time now) ABSL_NO_THREAD_SAFETY_ANALYSIS
    : log_(log),
      space_(space),
      now_(now) {
  log_.gate_.ReaderLock();
}

UseLog::Reading::~Reading() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  for (const auto& [namespace_name, fingerprints] : hits_) {
    const absl::MutexLock lock(&log_.mutex_);
    if (log_.count_ >= kHitsKept) break;
    log_.count_ += fingerprints.size();
    auto& hits = log_.hits_[namespace_name];
    for (const Fingerprint& hit : fingerprints) {
      hits.push_back({{hit, space_}, now_});
    }
  }
  log_.gate_.ReaderUnlock();
}

bool UseLog::Reading::IsLeaving(absl::string_view namespace_name,
                                const Fingerprint& fingerprint) const {
  log_.gate_.AssertReaderHeld();
  return !log_.leaving_.empty() &&
         log_.leaving_.contains(
             {std::string(namespace_name), fingerprint, space_});
}

void UseLog::Reading::Hit(absl::string_view namespace_name,
                          const Fingerprint& fingerprint) {
  auto found = hits_.find(namespace_name);
  if (found == hits_.end()) {
    found = hits_.try_emplace(std::string(namespace_name)).first;
  }
  found->second.push_back(fingerprint);
}

absl::Status UseLog::Flush() {
  const absl::MutexLock lock(&writing_);
  return Write();
}

absl::Status UseLog::Write() {
  std::map<std::string, std::vector<Hit>> taken;
  {
    const absl::MutexLock lock(&mutex_);
    taken.swap(hits_);
    count_ = 0;
  }
  for (auto& [namespace_name, hits] : taken) {
    std::ranges::sort(hits, {}, &Hit::key);
    std::vector<EntryUse> uses;
    for (const Hit& hit : hits) {
      if (uses.empty() || hit.key != std::pair(uses.back().id.fingerprint,
                                               uses.back().id.space)) {
        if (uses.size() == kUsesAtOnce) {
          RETURN_IF_ERROR(index_.RecordUses(uses));
          uses.clear();
        }
        uses.push_back({{namespace_name, hit.key.first, hit.key.second}});
      }
      ++uses.back().hits;
      uses.back().last_used = std::max(uses.back().last_used, hit.time);
    }
    RETURN_IF_ERROR(index_.RecordUses(uses));
  }
  return absl::OkStatus();
}

absl::Status UseLog::WhileLeaving(absl::Span<const EntryId> ids,
                                  absl::FunctionRef<absl::Status()> remove) {
  const absl::MutexLock lock(&writing_);
  absl::flat_hash_set<EntryId> leaving(ids.begin(), ids.end());
  const auto swap = [&] {
    const absl::MutexLock gate(&gate_);
    leaving_.swap(leaving);
  };
  swap();
  absl::Status status = Write();
  if (status.ok()) status = remove();
  swap();
  return status;
}

}  // namespace hasrun
