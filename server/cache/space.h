#ifndef HASRUN_SERVER_CACHE_SPACE_H_
#define HASRUN_SERVER_CACHE_SPACE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/cache/copies.h"
#include "server/cache/namespaces.h"
#include "server/cache/storage.h"

namespace hasrun {

// The accounts of room: one for the store, named by the empty string, and one
// for each namespace with a quota. Writers take room here before they write,
// and wait for eviction if there is none. Thread-safe.
class Space {
 public:
  // Room for one write, until this is destroyed.
  class Reservation {
   public:
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    // Says that some more of it is on the disk.
    void Wrote(uint64_t size_bytes);

   private:
    friend class Space;
    Reservation(Space& space, std::vector<std::string> accounts,
                uint64_t size_bytes)
        : space_(space),
          accounts_(std::move(accounts)),
          size_bytes_(size_bytes) {}

    Space& space_;
    const std::vector<std::string> accounts_;
    const uint64_t size_bytes_;
    uint64_t written_bytes_ = 0;
  };

  // An account, in bytes.
  struct Level {
    uint64_t capacity = 0;
    // Stored or reserved.
    uint64_t used = 0;
    // What each waiting writer needs.
    std::multiset<uint64_t> wants;
  };

  // The store, when it was last measured.
  struct Measurement {
    StoreUsage usage;
    uint64_t index_disk_bytes = 0;
    // Of the whole data directory, less uploads.
    uint64_t disk_bytes = 0;
    // Of that, files that wait for a backup to end.
    uint64_t postponed_bytes = 0;
    uint64_t disk_free_bytes = 0;
    // Something else has taken so much of the disk that evicting is in vain.
    bool crowded_out = false;
  };

  Space(Storage& storage, const Namespaces& namespaces, const Copies& copies)
      : storage_(storage), namespaces_(namespaces), copies_(copies) {}

  // ResourceExhausted, with the cause and the remedy, if eviction can't make
  // the room, or not in some seconds.
  absl::StatusOr<std::unique_ptr<Reservation>> Reserve(
      const std::string& namespace_name, uint64_t size_bytes);

  // Brings the accounts up to date. Must come before the first Reserve.
  absl::StatusOr<Measurement> Measure();

  // For the evictor.

  // Waits until enough has been written to look again, or a writer waits, or
  // `Wake` is called.
  void AwaitWork(absl::Duration timeout);
  void Wake();
  std::vector<std::string> AccountNames() const;
  Level LevelOf(const std::string& name) const;
  // Refuses the writers that were waiting at `asked` for more than
  // `room_bytes`.
  void RefuseAbove(const std::string& name, uint64_t room_bytes,
                   absl::Time asked);

 private:
  struct Waiter {
    uint64_t size_bytes = 0;
    absl::Time since;
    bool refused = false;
  };
  struct Account {
    // The limit that was set, and what the disk leaves of it.
    uint64_t limit = UINT64_MAX;
    uint64_t capacity = UINT64_MAX;
    uint64_t measured = 0;
    // Reservations that ended since, whether or not they were used.
    uint64_t added = 0;
    uint64_t reserved = 0;
    std::set<Waiter*> waiters;

    uint64_t used() const { return measured + added + reserved; }
  };

  absl::StatusOr<Measurement> MeasureStore(uint64_t& capacity);
  absl::Status DiscountLingering(std::map<std::string, Account>& accounts);
  absl::Status Refusal(const std::string& name, uint64_t size_bytes,
                       bool timed_out) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Storage& storage_;
  const Namespaces& namespaces_;
  const Copies& copies_;
  // Of reservations, what is on the disk already.
  std::atomic<uint64_t> written_bytes_ = 0;
  absl::Mutex measuring_;
  mutable absl::Mutex mutex_;
  absl::CondVar changed_;
  std::map<std::string, Account> accounts_ ABSL_GUARDED_BY(mutex_);
  bool work_ ABSL_GUARDED_BY(mutex_) = false;
};

// About what the index's rows take for so many blobs and keys.
inline uint64_t RowBytes(uint64_t blobs, uint64_t keys = 0) {
  return 300 * blobs + 130 * keys;
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_SPACE_H_
