#include "client/src/lineage/lineage.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "client/src/base/paths.h"
#include "client/src/lineage/step_files.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr uint32_t kMakersCompared = 16;
constexpr size_t kMostLineageFiles = 200'000;
constexpr size_t kNoStep = std::numeric_limits<size_t>::max();

bool WroteAt(const Entry& entry, absl::string_view name) {
  return std::ranges::any_of(entry.outputs, [&](const Output& output) {
    return IsWithin(name, output.name);
  });
}

// Goes level by level, so that each level's questions share round trips.
class LineageSearch {
 public:
  LineageSearch(Session& session, const LineageOptions& options)
      : session_(session), options_(options) {}

  absl::StatusOr<Lineage> FromFile(const Output& file) && {
    RETURN_IF_ERROR(Follow({{{file.name, file.digest.hash()}, kNoStep}}));
    return std::move(*this).Expand();
  }

  absl::StatusOr<Lineage> FromEntry(const std::string& name, Entry entry) && {
    lineage_.files.push_back({name, entry.fingerprint(), {0}});
    Place(std::move(entry), kNoStep);
    return std::move(*this).Expand();
  }

 private:
  struct Lead {
    StepFile file;
    size_t step;
  };

  bool up() const {
    return options_.direction == LineageOptions::Direction::kUp;
  }

  absl::StatusOr<Lineage> Expand() && {
    for (size_t first = 0; first < lineage_.steps.size(); ++depth_) {
      std::vector<const Entry*> entries;
      for (size_t i = first; i < lineage_.steps.size(); ++i) {
        entries.push_back(&lineage_.steps[i].entry);
      }
      ASSIGN_OR_RETURN(auto lists,
                       (up() ? InputsOf : OutputsOf)(session_, entries));
      std::vector<Lead> leads;
      for (std::vector<StepFile>& list : lists) {
        for (StepFile& file : list) leads.push_back({std::move(file), first});
        ++first;
      }
      RETURN_IF_ERROR(Follow(std::move(leads)));
    }
    return std::move(lineage_);
  }

  absl::Status Follow(std::vector<Lead> leads) {
    if (const size_t room = kMostLineageFiles - lineage_.files.size();
        leads.size() > room) {
      leads.resize(room);
      lineage_.complete = false;
    }
    absl::flat_hash_map<Hash, size_t> positions;
    std::vector<Hash> keys;
    for (const Lead& lead : leads) {
      if (positions.emplace(lead.file.sha256, keys.size()).second) {
        keys.push_back(lead.file.sha256);
      }
    }
    const auto per_key = static_cast<uint32_t>(
        up() ? kMakersCompared : std::min<size_t>(options_.limit, 9'999) + 1);
    ASSIGN_OR_RETURN(
        const auto found,
        FindEntriesByKey(session_.connection(),
                         up() ? EntryKey::Role::kMade : EntryKey::Role::kUsed,
                         keys, per_key));
    for (Lead& lead : leads) {
      const std::vector<Entry>& entries = found[positions[lead.file.sha256]];
      if (entries.size() == per_key && !up()) lineage_.complete = false;
      Add(std::move(lead), entries);
    }
    return absl::OkStatus();
  }

  void Add(Lead lead, const std::vector<Entry>& entries) {
    Lineage::File file{std::move(lead.file.name), lead.file.sha256};
    std::vector<const Entry*> next = Candidates(entries, lead.step);
    if (up() && !next.empty()) {
      file.other_makers = next.size() - 1;
      next = {Likeliest(next, file.name, lead.step)};
    }
    bool adds_a_link = false;
    for (const Entry* entry : next) {
      if (const std::optional<size_t> step = Place(*entry, lead.step)) {
        file.steps.push_back(*step);
        adds_a_link |= links_.emplace(lead.step, *step).second;
      }
    }
    if (lead.file.incidental && !adds_a_link) return;
    if (lead.step != kNoStep) {
      lineage_.steps[lead.step].files.push_back(lineage_.files.size());
    }
    lineage_.files.push_back(std::move(file));
  }

  // A step that copies a file, or undoes another, makes the same bytes as lie
  // behind it. It isn't its own source for that.
  std::vector<const Entry*> Candidates(const std::vector<Entry>& entries,
                                       size_t from) const {
    std::vector<const Entry*> candidates;
    for (const Entry& entry : entries) {
      size_t step = kNoStep;
      if (const auto known = steps_.find(entry.fingerprint());
          known != steps_.end()) {
        step = from;
        while (step != kNoStep && step != known->second) step = parents_[step];
      }
      if (step == kNoStep) candidates.push_back(&entry);
    }
    return candidates;
  }

  // The first that wrote the file under this name before it was used.
  const Entry* Likeliest(const std::vector<const Entry*>& makers,
                         absl::string_view name, size_t user) const {
    const absl::Time used = user == kNoStep
                                ? absl::InfiniteFuture()
                                : lineage_.steps[user].entry.provenance.created;
    return *std::ranges::min_element(makers, {}, [&](const Entry* entry) {
      const absl::Time made = entry->provenance.created;
      return std::tuple(!WroteAt(*entry, name), made > used, made);
    });
  }

  // Nothing if the step is new and past a limit.
  std::optional<size_t> Place(Entry entry, size_t parent) {
    if (const auto known = steps_.find(entry.fingerprint());
        known != steps_.end()) {
      return known->second;
    }
    if (parent != kNoStep && depth_ >= options_.depth) {
      lineage_.complete = false;
      return std::nullopt;
    }
    if (lineage_.steps.size() >= options_.limit) {
      lineage_.complete = false;
      return std::nullopt;
    }
    steps_[entry.fingerprint()] = lineage_.steps.size();
    parents_.push_back(parent);
    lineage_.steps.push_back({std::move(entry)});
    return lineage_.steps.size() - 1;
  }

  Session& session_;
  const LineageOptions options_;
  Lineage lineage_;
  // Of the steps whose files are being followed.
  size_t depth_ = 1;
  absl::flat_hash_map<Fingerprint, size_t> steps_;
  // The step through which each was first reached.
  std::vector<size_t> parents_;
  absl::flat_hash_set<std::pair<size_t, size_t>> links_;
};

}  // namespace

absl::StatusOr<Lineage> TraceFile(Session& session, const Output& file,
                                  const LineageOptions& options) {
  return LineageSearch(session, options).FromFile(file);
}

absl::StatusOr<Lineage> TraceEntry(Session& session, const std::string& name,
                                   Entry entry, const LineageOptions& options) {
  return LineageSearch(session, options).FromEntry(name, std::move(entry));
}

absl::StatusOr<std::optional<Entry>> FindMaker(Session& session,
                                               const Output& file) {
  ASSIGN_OR_RETURN(Lineage lineage, TraceFile(session, file, {.depth = 1}));
  if (lineage.steps.empty()) return std::nullopt;
  return std::move(lineage.steps.front().entry);
}

}  // namespace hasrun
