// Evict, Pin and ListSummaries.
#include <algorithm>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/status.h"
#include "server/admin/admin.h"
#include "server/index/packing.h"

namespace hasrun::admin {
namespace {

constexpr size_t kEntriesAtOnce = 256;

absl::Status RequireCondition(const Selection& selection) {
  if (!selection.IsOpen() || selection.selector.everything()) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "the selector is empty; choose entries by fingerprint, "
      "label, user or age, or ask for everything");
}

// One call of Evict.
class Eviction {
 public:
  Eviction(const AdminCall& call, const v1::EvictRequest& request)
      : call_(call),
        request_(request),
        selection_(call.Choose(request.selector())),
        index_(call.cache.storage.index),
        now_(call.cache.storage.Now()) {}

  absl::StatusOr<v1::EvictResponse> Run() && {
    if (request_.has_down_to_bytes()) {
      RETURN_IF_ERROR(TakeLeastWorth());
    } else {
      RETURN_IF_ERROR(RequireCondition(selection_));
      RETURN_IF_ERROR(
          Select(call_.cache, selection_, std::nullopt, call_.cancelled,
                 [&](const EntryId& id,
                     const EntryStats& stats) -> absl::StatusOr<bool> {
                   RETURN_IF_ERROR(TakeWithDerived(id, stats));
                   return true;
                 }));
    }
    RETURN_IF_ERROR(RemoveTaken());
    return std::move(response_);
  }

 private:
  bool MayGo(const EntryStats& stats) const {
    return request_.force() || !stats.IsProtected(now_);
  }

  // By how much the namespace or the store is too large.
  absl::StatusOr<uint64_t> Excess() {
    uint64_t size_bytes = 0;
    if (selection_.namespace_name.empty()) {
      ASSIGN_OR_RETURN(const StoreUsage usage, index_.ReadUsage());
      size_bytes = usage.total_bytes();
    } else {
      ASSIGN_OR_RETURN(const NamespaceUsage usage,
                       index_.ReadUsage(selection_.namespace_name));
      size_bytes = usage.size_bytes;
    }
    if (request_.dry_run())
      size_bytes -= std::min(size_bytes, response_.size_bytes());
    return size_bytes - std::min(size_bytes, request_.down_to_bytes());
  }

  absl::Status TakeLeastWorth() {
    ASSIGN_OR_RETURN(uint64_t excess, Excess());
    // Shared blobs may keep one pass from being enough.
    for (bool progress = true; excess > 0 && progress;) {
      const uint64_t entries_before = response_.entries();
      Victims search(call_.cache.storage.options.eviction.policy, now_, excess);
      RETURN_IF_ERROR(Select(call_.cache, selection_, std::nullopt,
                             call_.cancelled,
                             [&](const EntryId& id, const EntryStats& stats) {
                               if (MayGo(stats)) search.Offer(id, stats);
                               return true;
                             }));
      uint64_t taken_bytes = 0;
      for (const Victims::Victim& victim : std::move(search).Take()) {
        RETURN_IF_ERROR(TakeWithDerived(victim.id, victim.stats));
        taken_bytes += victim.stats.size_bytes;
        if (taken_bytes < excess) continue;
        RETURN_IF_ERROR(RemoveTaken());
        ASSIGN_OR_RETURN(excess, Excess());
        taken_bytes = 0;
        if (excess == 0) break;
      }
      RETURN_IF_ERROR(RemoveTaken());
      ASSIGN_OR_RETURN(excess, Excess());
      progress = response_.entries() > entries_before && !request_.dry_run() &&
                 selection_.selector.fingerprints().empty();
    }
    return absl::OkStatus();
  }

  absl::Status TakeWithDerived(const EntryId& id, const EntryStats& stats) {
    if (!request_.derived()) return Take(id, stats, false);
    if (!seen_.insert(id).second) return absl::OkStatus();
    // An entry's keys go with it, so they are followed first.
    std::deque<EntryId> pending;
    RETURN_IF_ERROR(FindUsers(id, pending));
    RETURN_IF_ERROR(Take(id, stats, false));
    for (; !pending.empty(); pending.pop_front()) {
      if (call_.cancelled()) return absl::CancelledError();
      const EntryId user = pending.front();
      RETURN_IF_ERROR(FindUsers(user, pending));
      ASSIGN_OR_RETURN(const auto found, index_.ReadStats({user}));
      if (const std::optional<EntryStats>& user_stats = found[0]) {
        RETURN_IF_ERROR(Take(user, *user_stats, true));
      }
    }
    return absl::OkStatus();
  }

  // Adds the entries that used what `maker` made, and could have got it there.
  absl::Status FindUsers(const EntryId& maker, std::deque<EntryId>& users) {
    std::vector<std::string> names = {maker.namespace_name};
    for (const auto& [name, settings] : namespaces_) {
      if (!call_.confined &&
          std::ranges::count(settings.read_through, maker.namespace_name) > 0) {
        names.push_back(name);
      }
    }
    ASSIGN_OR_RETURN(const auto keys, index_.ReadKeys(maker));
    for (const EntryKey& key : keys) {
      // An empty file tells nothing of where it came from.
      if (key.role != EntryKey::Role::kMade || key.value == Digest().hash())
        continue;
      for (const std::string& name : names) {
        RETURN_IF_ERROR(index_.ListEntries(
            {.namespaces = {name}, .key = {{EntryKey::Role::kUsed, key.value}}},
            [&](absl::string_view, const Fingerprint& user, const EntryView&) {
              if (seen_.insert({name, user}).second)
                users.push_back({name, user});
              return true;
            }));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Take(const EntryId& id, const EntryStats& stats, bool derived) {
    if (!MayGo(stats)) {
      response_.set_protected_entries(response_.protected_entries() + 1);
      return absl::OkStatus();
    }
    response_.set_entries(response_.entries() + 1);
    response_.set_size_bytes(response_.size_bytes() + stats.size_bytes);
    cost_ += stats.cost;
    response_.set_duration_micros(absl::ToInt64Microseconds(cost_));
    if (response_.first_size() < kListedItems) {
      v1::EntrySummary& summary = *response_.add_first();
      summary.set_derived(derived);
      RETURN_IF_ERROR(Summarize(index_, id, stats, summary));
    }
    if (!request_.dry_run()) taken_.push_back({id});
    return taken_.size() < kEntriesAtOnce ? absl::OkStatus() : RemoveTaken();
  }

  absl::Status RemoveTaken() {
    if (taken_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        const Removal removal,
        index_.RemoveEntries(std::exchange(taken_, {}),
                             request_.force() ? Index::Removing::kAny
                                              : Index::Removing::kUnprotected,
                             now_));
    call_.cache.copies.Finish(removal);
    call_.cache.storage.counters.evicted_entries += removal.entries.size();
    response_.set_freed_bytes(response_.freed_bytes() + removal.store_bytes);
    return absl::OkStatus();
  }

  const AdminCall& call_;
  const v1::EvictRequest& request_;
  const Selection selection_;
  Index& index_;
  const absl::Time now_;
  const std::map<std::string, NamespaceSettings> namespaces_ =
      call_.cache.namespaces.All();
  absl::flat_hash_set<EntryId> seen_;
  std::vector<LeavingEntry> taken_;
  absl::Duration cost_;
  v1::EvictResponse response_;
};

}  // namespace

absl::StatusOr<v1::EvictResponse> Evict(const AdminCall& call,
                                        const v1::EvictRequest& request) {
  return Eviction(call, request).Run();
}

absl::StatusOr<v1::PinResponse> Pin(const AdminCall& call,
                                    const v1::PinRequest& request) {
  const Selection selection = call.Choose(request.selector());
  RETURN_IF_ERROR(RequireCondition(selection));
  v1::PinResponse response;
  std::vector<EntryId> ids;
  Index& index = call.cache.storage.index;
  const auto count = [&](const EntryStats& stats) {
    response.set_entries(response.entries() + 1);
    response.set_size_bytes(response.size_bytes() + stats.size_bytes);
  };
  const auto write = [&] {
    const std::vector<EntryId> batch = std::exchange(ids, {});
    RETURN_IF_ERROR(index.SetPinned(batch, request.pinned()));
    if (!request.pinned()) return absl::OkStatus();
    // One that was evicted since it was chosen must not count as pinned.
    ASSIGN_OR_RETURN(const auto found, index.ReadStats(batch));
    for (const std::optional<EntryStats>& stats : found) {
      if (stats && stats->pinned) count(*stats);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Select(
      call.cache, selection, std::nullopt, call.cancelled,
      [&](const EntryId& id, const EntryStats& stats) -> absl::StatusOr<bool> {
        // Eviction may take one as soon as it is unpinned.
        if (!request.pinned()) count(stats);
        ids.push_back(id);
        if (ids.size() == kEntriesAtOnce) RETURN_IF_ERROR(write());
        return true;
      }));
  RETURN_IF_ERROR(write());
  return response;
}

absl::StatusOr<v1::ListSummariesResponse> ListSummaries(
    const AdminCall& call, const v1::ListSummariesRequest& request) {
  std::optional<EntryId> last;
  if (!request.page_token().empty()) {
    EntryId& id = last.emplace();
    if (!Unpack(request.page_token(), id.namespace_name, id.space,
                id.fingerprint)
             .ok()) {
      return InvalidArgument(
          "the page token is not one that ListSummaries gave");
    }
  }
  v1::ListSummariesResponse response;
  std::string token;
  RETURN_IF_ERROR(Select(
      call.cache, call.Choose(request.selector()), last, call.cancelled,
      [&](const EntryId& id, const EntryStats& stats) -> absl::StatusOr<bool> {
        if (response.entries_size() == PageSize(request.page_size())) {
          response.set_next_page_token(token);
          return false;
        }
        token = Pack(id.namespace_name, id.space, id.fingerprint);
        RETURN_IF_ERROR(Summarize(call.cache.storage.index, id, stats,
                                  *response.add_entries()));
        return true;
      }));
  return response;
}

}  // namespace hasrun::admin
