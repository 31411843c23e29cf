#include "server/cache/housekeeper.h"

#include <algorithm>
#include <string>

#include "common/status.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kTickWhileWritersWait = absl::Milliseconds(20);
constexpr absl::Duration kFlushInterval = absl::Seconds(30);

// Logs a failure that repeats only once.
class Complaints {
 public:
  explicit Complaints(const char* action) : action_(action) {}

  void Note(const absl::Status& status) {
    if (!status.ok() && !absl::IsCancelled(status) && status != last_) {
      Log(Severity::kError, Annotate(status, action_).message());
    }
    last_ = status;
  }

 private:
  const char* action_;
  absl::Status last_;
};

// Says when something is to be done again.
class Timer {
 public:
  Timer(absl::Duration interval, absl::Time first)
      : interval_(interval), next_(first) {}

  bool Due(absl::Time now) {
    if (now < next_) return false;
    next_ = now + interval_;
    return true;
  }

 private:
  absl::Duration interval_;
  absl::Time next_;
};

}  // namespace

Housekeeper::Housekeeper(Cache& cache)
    : cache_(cache),
      room_thread_([this] { KeepRoom(); }),
      chore_thread_([this] { DoChores(); }) {
  if (Peers* peers = cache.storage.index.peers()) {
    lease_broker_ = std::make_unique<LeaseBroker>(cache.leases, *peers);
    // After the namespaces have reloaded. Failing this, the next round does it.
    quota_changes_ = peers->OnSettings([&cache] {
      cache.space.Measure().IgnoreError();
      return absl::OkStatus();
    });
  }
}

Housekeeper::~Housekeeper() {
  stop_.Notify();
  cache_.evictor.Stop();
  cache_.space.Wake();
  room_thread_.join();
  chore_thread_.join();
  Complaints("recording hits").Note(cache_.use_log.Flush());
}

void Housekeeper::KeepRoom() {
  Complaints complaints("making room");
  while (!stop_.HasBeenNotified()) {
    const absl::StatusOr<bool> again = cache_.evictor.MakeRoom();
    if (stop_.HasBeenNotified()) break;
    complaints.Note(again.status());
    cache_.space.AwaitWork(again.value_or(false) ? kTickWhileWritersWait
                                                 : kTick);
  }
}

void Housekeeper::DoChores() {
  const Storage& storage = cache_.storage;
  const absl::Duration max_age = storage.options.eviction.max_age;
  Timer flush(kFlushInterval, storage.Now() + kFlushInterval);
  Timer ageing(std::min(max_age / 10, absl::Hours(1)), storage.Now());
  // A bucket's strays show only with age, and any daemon may have left them.
  const bool in_bucket = storage.blob_store.in_bucket();
  Timer strays = in_bucket
                     ? Timer(absl::Hours(24), storage.Now() + absl::Minutes(10))
                     : Timer(absl::Minutes(1), storage.Now());
  // A private daemon seldom lives for a day.
  Timer refs(absl::Hours(24), storage.Now() + absl::Minutes(5));
  const auto stopped = [this] { return stop_.HasBeenNotified(); };
  Complaints complaints("tidying the store");
  do {
    const absl::Time now = storage.Now();
    absl::Status status;
    cache_.uploads.DropAbandoned(now - storage.options.hold);
    if (flush.Due(now)) status.Update(cache_.use_log.Flush());
    if (max_age != absl::InfiniteDuration() && ageing.Due(now)) {
      status.Update(InTurn(storage.index.peers(), "ageing",
                           [&] { return cache_.evictor.EvictAged(); }));
    }
    if ((in_bucket || cache_.copies.may_have_strays()) && strays.Due(now)) {
      status.Update(InTurn(storage.index.peers(), "strays", [&] {
        return cache_.copies.RemoveStrays(stopped).status();
      }));
    }
    if (refs.Due(now)) {
      status.Update(InTurn(storage.index.peers(), "refs",
                           [&] { return cache_.refs.Sweep(stopped); }));
    }
    complaints.Note(status);
  } while (!stop_.WaitForNotificationWithTimeout(kTick));
}

}  // namespace hasrun
