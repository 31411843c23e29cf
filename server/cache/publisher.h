#ifndef HASRUN_SERVER_CACHE_PUBLISHER_H_
#define HASRUN_SERVER_CACHE_PUBLISHER_H_

#include <vector>

#include "absl/synchronization/mutex.h"
#include "hasrun/v1/types.pb.h"
#include "server/cache/blobs.h"

namespace hasrun {

// As in v1::PublishRequest.
struct Publication {
  v1::Entry entry;
  std::vector<ClaimedBlob> blobs;
  std::vector<EntryKey> keys;
  std::vector<Fingerprint> replaces;
};

// As in v1::PublishResponse.
struct Published {
  enum class Outcome { kStored = 1, kAlreadyStored, kConflict, kMissingBlobs };

  Outcome outcome = Outcome::kStored;
  v1::Entry entry;
  std::vector<Digest> missing;
};

// Of its trees too. Some may come twice.
std::vector<Digest> AllBlobs(const NewEntry& entry);

// Checks results and stores them. Thread-safe; calls wait on disk.
class Publisher {
 public:
  Publisher(Storage& storage, Space& space, Blobs& blobs)
      : storage_(storage), space_(space), blobs_(blobs) {}

  // InvalidArgument, with nothing changed, if any part is malformed.
  absl::StatusOr<Published> Publish(const Scope& scope,
                                    Publication publication);

  // The last step for an entry of any key space: finds room for it and adds it.
  // Its size and what concerns holds are filled in here.
  absl::StatusOr<AddEntryResult> Add(const Scope& scope, NewEntry& entry);

 private:
  Storage& storage_;
  Space& space_;
  Blobs& blobs_;
  // Recipes and trees are checked in memory, so large ones take turns.
  absl::Mutex large_turn_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_PUBLISHER_H_
