#ifndef HASRUN_SERVER_CACHE_UPLOADS_H_
#define HASRUN_SERVER_CACHE_UPLOADS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "common/hasher.h"
#include "server/cache/blobs.h"

namespace hasrun {

struct UploadName {
  std::string namespace_name;
  Digest digest;
  // The client's.
  std::string id;

  friend auto operator<=>(const UploadName&, const UploadName&) = default;
};

// One blob on its way in. Each piece goes to both Hash and Store, in order; the
// two may run at the same time.
class Upload {
 public:
  void Hash(absl::string_view bytes) { hasher_.Update(bytes); }
  absl::Status Store(absl::string_view bytes, const ArrivedFrames& frames = {});
  // Both count plain bytes.
  uint64_t size_bytes() const { return name_.digest.size_bytes(); }
  uint64_t stored_bytes() const { return stored_bytes_; }

 private:
  friend class Uploads;
  Upload(Storage& storage, UploadName name)
      : storage_(storage), name_(std::move(name)) {}

  Storage& storage_;
  const UploadName name_;
  Hasher hasher_;
  std::atomic<uint64_t> stored_bytes_ = 0;
  std::unique_ptr<Space::Reservation> room_;
  // One or the other, by the blob's size.
  std::string small_bytes_;
  std::unique_ptr<Copies::Pending> copy_;
  bool may_keep_frames_ = false;
};

// The uploads in progress, and those whose streams broke. Thread-safe; calls
// may wait on disk.
class Uploads {
 public:
  static constexpr size_t kIdBytes = 16;

  struct Progress {
    uint64_t received_bytes = 0;
    bool complete = false;
  };

  Uploads(Storage& storage, Copies& copies, Space& space, Blobs& blobs)
      : storage_(storage), copies_(copies), space_(space), blobs_(blobs) {}

  // Starts or resumes an upload, which is the caller's until it calls End. Null
  // if the scope has the blob, durably. Aborted if the upload doesn't stand at
  // `offset`, or is another caller's.
  absl::StatusOr<Upload*> Begin(const Scope& scope, const Digest& digest,
                                absl::string_view id, uint64_t offset,
                                Link link = Link::kLocal);

  // Given a failure, drops the upload. Otherwise commits it if it has all of
  // its bytes, or keeps it to be resumed. InvalidArgument if they don't match.
  absl::StatusOr<Progress> End(Upload& upload, const absl::Status& failure);

  absl::StatusOr<Progress> Query(const Scope& scope, const Digest& digest,
                                 absl::string_view id);

  // Drops the uploads whose streams had broken by `time`. Returns their number.
  size_t DropAbandoned(absl::Time time);

 private:
  struct Slot {
    std::unique_ptr<Upload> upload;
    // Unset while a stream has it.
    std::optional<absl::Time> suspended;
  };

  absl::StatusOr<bool> Has(const Scope& scope, const Digest& digest);
  absl::Status Prepare(Upload& upload, Link link);
  absl::Status Commit(Upload& upload);
  void Suspend(const UploadName& name);
  void Drop(const UploadName& name);

  Storage& storage_;
  Copies& copies_;
  Space& space_;
  Blobs& blobs_;
  absl::Mutex mutex_;
  std::map<UploadName, Slot> slots_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_UPLOADS_H_
