#ifndef HASRUN_SERVER_BLOBS_BUCKET_PIECE_CACHE_H_
#define HASRUN_SERVER_BLOBS_BUCKET_PIECE_CACHE_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "server/blobs/blob_store.h"
#include "server/blobs/bucket/options.h"
#include "server/blobs/bucket/piece.h"

namespace hasrun {

// The local tier: gives out room for pieces in transit, on disk or in memory,
// and keeps those on disk that were used last. It may lose any of them at any
// time, so it reports no errors. Thread-safe. Must outlive its pieces.
class PieceCache {
 public:
  enum class Use {
    // There is another way if it gets no room.
    kReading,
    kWriting,
    // A writer that has nothing to wait for may go past the cache's size.
    kWritingOrStuck,
  };

  // Clears away what was in transit when the last daemon stopped.
  PieceCache(std::string directory, const BucketOptions& options);

  static std::string NameOf(const CopyName& copy, uint64_t number);

  // Learns what earlier daemons kept. Until then it is found, but not counted.
  void Survey(absl::FunctionRef<bool()> stop);

  // Whether a copy of this size leaves enough of the cache to others.
  bool Takes(uint64_t size_bytes) const {
    return size_bytes <= capacity_bytes_ / 2;
  }

  // An empty piece with room for `size_bytes`, or null. One that isn't
  // `to_keep` goes in memory if it can.
  std::shared_ptr<Piece> Make(std::string name, uint64_t size_bytes, Use use,
                              bool to_keep);
  // Keeps a sealed piece that Make gave, if it is on disk.
  void Keep(const Piece& piece);

  bool Has(const std::string& name) const;
  // Null if it is absent.
  std::shared_ptr<Piece> Find(const std::string& name, uint64_t size_bytes);
  void Drop(const std::string& name);
  void DropAll(const CopyName& copy);

  // Gives way to whatever else is filling the disk.
  void Trim() { MakeRoom(0); }

  uint64_t disk_bytes() const { return disk_bytes_; }
  uint64_t capacity_bytes() const { return capacity_bytes_; }

 private:
  struct Room;
  struct Kept {
    std::string name;
    std::shared_ptr<Room> room;
  };

  std::shared_ptr<Piece> MakeOnDisk(const std::string& name,
                                    uint64_t size_bytes, bool forced);
  std::shared_ptr<Piece> MakeInMemory(const std::string& name,
                                      uint64_t size_bytes, Use use);
  // Evicts until `wanted_bytes` more would fit, and says whether they do.
  bool MakeRoom(uint64_t wanted_bytes) ABSL_LOCKS_EXCLUDED(mutex_);
  std::string PathOf(absl::string_view name) const;

  const std::string directory_;
  const uint64_t capacity_bytes_;
  const uint64_t memory_capacity_bytes_;
  const std::optional<uint64_t> min_free_bytes_;
  std::atomic<uint64_t> disk_bytes_ = 0;
  std::atomic<uint64_t> memory_bytes_ = 0;
  std::atomic<uint64_t> serial_ = 0;
  mutable absl::Mutex mutex_;
  // The next to go is first.
  std::list<Kept> kept_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<absl::string_view, std::list<Kept>::iterator> by_name_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_BUCKET_PIECE_CACHE_H_
