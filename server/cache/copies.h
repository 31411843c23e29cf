#ifndef HASRUN_SERVER_CACHE_COPIES_H_
#define HASRUN_SERVER_CACHE_COPIES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/blobs/copy_reader.h"
#include "server/blobs/copy_writer.h"
#include "server/cache/storage.h"

namespace hasrun {

// Keeps the blob store in step with the index: a copy is durable before a row
// names it, and is deleted only after no row does. Thread-safe.
class Copies {
 public:
  // A copy that is being written. While this exists the copy is no stray.
  class Pending {
   public:
    Pending(Copies& copies, const Digest& digest);
    Pending(const Pending&) = delete;
    Pending& operator=(const Pending&) = delete;
    ~Pending();

    CopyWriter& writer() { return *writer_; }

   private:
    friend class Copies;
    Copies& copies_;
    CopyName name_;
    std::unique_ptr<CopyWriter> writer_;
  };

  enum class From { kOriginal, kAnyCache };

  explicit Copies(Storage& storage) : storage_(storage) {}

  absl::StatusOr<std::unique_ptr<Pending>> Create(const Digest& digest,
                                                  Link link);
  // DataLoss if the copy, which is in the blob store, is damaged.
  absl::StatusOr<std::unique_ptr<CopyReader>> Open(const StoredBlob& blob,
                                                   From from);

  // Commits `copies`, then indexes and holds them and `small`. All are
  // verified.
  absl::Status Add(const std::string& namespace_name,
                   absl::Span<std::unique_ptr<Pending>> copies,
                   std::vector<NewBlob> small, Durability durability);

  // How many copies of one batch to work on together.
  size_t at_once() const { return storage_.blob_store.in_bucket() ? 16 : 1; }

  // Deletes the orphans, and counts what was freed.
  void Finish(const Removal& removal);

  // Sets a damaged copy aside and withdraws the entries that need it. Does
  // nothing if the index has let go of that copy meanwhile. Returns the number
  // of those entries.
  absl::StatusOr<uint64_t> Withdraw(const StoredBlob& blob,
                                    absl::string_view cause);

  // Deletes copies that no row names, as a crash leaves them. Returns their
  // number. Cancelled once `stop` says so.
  absl::StatusOr<uint64_t> RemoveStrays(absl::FunctionRef<bool()> stop);
  // True until RemoveStrays has finished or `ExpectNoStrays` is called, and
  // again after a failure.
  bool may_have_strays() const { return may_have_strays_; }
  void ExpectNoStrays() { may_have_strays_ = false; }

  // Runs `work` while no copy is deleted.
  absl::Status WithoutDeleting(absl::FunctionRef<absl::Status()> work);
  // Of the copies whose deletion waits for that.
  uint64_t postponed_bytes() const { return postponed_bytes_; }

 private:
  // May put another copy in its place.
  absl::StatusOr<NewBlob> Commit(std::unique_ptr<Pending>& copy);
  absl::StatusOr<std::unique_ptr<Pending>> Rewrite(const StoredBlob& blob);
  void Delete(absl::Span<const StoredBlob> orphans);

  Storage& storage_;
  std::atomic<bool> may_have_strays_ = true;
  std::atomic<uint64_t> postponed_bytes_ = 0;
  absl::Mutex mutex_;
  absl::flat_hash_set<uint64_t> pending_ids_ ABSL_GUARDED_BY(mutex_);
  int pauses_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<StoredBlob> postponed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_COPIES_H_
