#include "server/cache/space.h"

#include <algorithm>
#include <utility>

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(20);
// The store is measured again after this part of it has been written.
constexpr uint64_t kMeasurementsPerCapacity = 200;
// A compaction writes its new files before it deletes the old, so room is kept
// for this part of the index.
constexpr uint64_t kIndexPerCompactionRoom = 10;

}  // namespace

Space::Reservation::~Reservation() {
  space_.written_bytes_ -= written_bytes_;
  const absl::MutexLock lock(&space_.mutex_);
  for (const std::string& name : accounts_) {
    Account& account = space_.accounts_[name];
    account.reserved -= size_bytes_;
    account.added += size_bytes_;
    space_.work_ |= account.added > account.capacity / kMeasurementsPerCapacity;
  }
}

void Space::Reservation::Wrote(uint64_t size_bytes) {
  written_bytes_ += size_bytes;
  space_.written_bytes_ += size_bytes;
}

absl::StatusOr<std::unique_ptr<Space::Reservation>> Space::Reserve(
    const std::string& namespace_name, uint64_t size_bytes) {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> names = {""};
  if (accounts_.contains(namespace_name)) names.push_back(namespace_name);
  for (const std::string& name : names) {
    if (size_bytes > accounts_[name].limit) {
      return Refusal(name, size_bytes, false);
    }
  }
  const auto is_short =
      [&](const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
        return accounts_[name].used() + size_bytes > accounts_[name].capacity;
      };
  Waiter waiter{size_bytes, absl::Now()};
  for (auto name = std::ranges::find_if(names, is_short); name != names.end();
       name = std::ranges::find_if(names, is_short)) {
    const absl::Time deadline = waiter.since + kPatience;
    if (waiter.refused || absl::Now() >= deadline) {
      return Refusal(*name, size_bytes, !waiter.refused);
    }
    accounts_[*name].waiters.insert(&waiter);
    work_ = true;
    while (is_short(*name) && !waiter.refused &&
           !changed_.WaitWithDeadline(&mutex_, deadline)) {
    }
    accounts_[*name].waiters.erase(&waiter);
  }
  for (const std::string& name : names) accounts_[name].reserved += size_bytes;
  return std::unique_ptr<Reservation>(
      new Reservation(*this, std::move(names), size_bytes));
}

absl::Status Space::Refusal(const std::string& name, uint64_t size_bytes,
                            bool timed_out) {
  ++storage_.counters.refused_writes;
  const Account& account = accounts_[name];
  const bool is_store = name.empty();
  const std::string limit = absl::StrCat(
      is_store ? "the cache's limit"
               : absl::StrCat("the quota of the namespace ", Quote(name)),
      ", ", FormatSize(account.limit));
  const char* raise = is_store ? "raise --max-size" : "raise the quota";
  std::string cause;
  if (size_bytes > account.limit) {
    cause = absl::StrCat("that is more than ", limit, "; ", raise);
  } else if (account.capacity < account.limit) {
    cause = "the cache's disk is full; free some of it";
  } else if (timed_out) {
    cause = "eviction hasn't caught up; try again later";
  } else {
    cause =
        absl::StrCat("pinned or named entries and unfinished publishes fill ",
                     limit, "; unpin some entries, or ", raise);
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("no room for ", FormatSize(size_bytes), ": ", cause));
}

absl::StatusOr<Space::Measurement> Space::MeasureStore(uint64_t& capacity) {
  Measurement now;
  ASSIGN_OR_RETURN(now.usage, storage_.index.ReadUsage());
  ASSIGN_OR_RETURN(now.index_disk_bytes, storage_.index.DiskBytes());
  const uint64_t uploading = written_bytes_;
  ASSIGN_OR_RETURN(const LocalDisk disk, storage_.blob_store.MeasureDisk());
  now.postponed_bytes = copies_.postponed_bytes();
  now.disk_bytes = now.usage.blob_store_bytes + now.index_disk_bytes +
                   disk.overhead_bytes + now.postponed_bytes;
  now.disk_free_bytes = disk.free_bytes;

  const uint64_t min_free = storage_.options.eviction.min_free_bytes.value_or(
      disk.DefaultMinFreeBytes());
  if (storage_.blob_store.in_bucket()) {
    // Only a local index needs the disk, and evicting would free little of it.
    now.crowded_out = !storage_.index.peers() && disk.free_bytes < min_free;
    capacity = now.crowded_out ? 0 : UINT64_MAX;
    return now;
  }
  const uint64_t within_reach = now.disk_bytes + uploading + disk.free_bytes;
  capacity = within_reach - std::min(within_reach, min_free);
  now.crowded_out = disk.free_bytes < min_free && capacity < now.disk_bytes / 2;
  return now;
}

// In a cluster all that is evicted lingers, and a bucket has the room for it.
absl::Status Space::DiscountLingering(
    std::map<std::string, Account>& accounts) {
  // For its deletion, once its time is up.
  constexpr absl::Duration kGrace = absl::Milliseconds(500);
  Peers* peers = storage_.index.peers();
  if (peers == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto lingering,
                   peers->ReadLingering(storage_.Now() - kGrace));
  for (const auto& [evicted_from, size_bytes] : lingering) {
    for (const std::string& name : std::set<std::string>{"", evicted_from}) {
      if (!accounts.contains(name)) continue;
      uint64_t& measured = accounts[name].measured;
      measured -= std::min(measured, size_bytes);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Space::Measurement> Space::Measure() {
  const absl::MutexLock turn(&measuring_);
  // What is added from here on may count twice until next time, never not at
  // all.
  std::map<std::string, Account> fresh;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [name, account] : accounts_)
      fresh[name].added = account.added;
  }
  for (const auto& [name, settings] : namespaces_.All()) {
    if (settings.quota_bytes == 0) continue;
    ASSIGN_OR_RETURN(const NamespaceUsage usage,
                     storage_.index.ReadUsage(name));
    fresh[name].limit = settings.quota_bytes;
    fresh[name].measured = usage.size_bytes;
  }
  Account& store = fresh[""];
  ASSIGN_OR_RETURN(Measurement measurement, MeasureStore(store.capacity));
  store.measured = measurement.disk_bytes +
                   measurement.index_disk_bytes / kIndexPerCompactionRoom;
  const uint64_t max_size = storage_.options.eviction.max_size_bytes;
  if (max_size > 0) store.limit = max_size;
  RETURN_IF_ERROR(DiscountLingering(fresh));

  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, update] : fresh) {
    Account& account = accounts_[name];
    account.limit = update.limit;
    account.capacity = std::min(update.limit, update.capacity);
    account.measured = update.measured;
    account.added -= update.added;
  }
  changed_.SignalAll();
  return measurement;
}

void Space::AwaitWork(absl::Duration timeout) {
  const absl::MutexLock lock(&mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&work_), timeout);
  work_ = false;
}

void Space::Wake() {
  const absl::MutexLock lock(&mutex_);
  work_ = true;
}

std::vector<std::string> Space::AccountNames() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> names;
  for (const auto& [name, account] : accounts_) names.push_back(name);
  return names;
}

Space::Level Space::LevelOf(const std::string& name) const {
  const absl::MutexLock lock(&mutex_);
  const Account& account = accounts_.at(name);
  Level level{account.capacity, account.measured + account.reserved};
  for (const Waiter* waiter : account.waiters) {
    level.wants.insert(waiter->size_bytes);
  }
  return level;
}

void Space::RefuseAbove(const std::string& name, uint64_t room_bytes,
                        absl::Time asked) {
  const absl::MutexLock lock(&mutex_);
  for (Waiter* waiter : accounts_[name].waiters) {
    waiter->refused |=
        waiter->since <= asked && waiter->size_bytes > room_bytes;
  }
  changed_.SignalAll();
}

}  // namespace hasrun
