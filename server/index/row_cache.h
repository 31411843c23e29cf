#ifndef HASRUN_SERVER_INDEX_ROW_CACHE_H_
#define HASRUN_SERVER_INDEX_ROW_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "hasrun/digest.h"

namespace hasrun {

// Remembers the rows of some blobs, and that others have none, in a fixed
// amount of memory. A build asks about the same blobs over and over, and
// RocksDB takes ten times as long to answer. Thread-safe.
class RowCache {
 public:
  // Empty if the blob has no row.
  class Row {
   public:
    absl::string_view bytes() const { return {bytes_.data(), size_}; }

   private:
    friend class RowCache;
    uint8_t size_ = 0;
    std::array<char, 87> bytes_;
  };
  // Tells whether a blob's row may have changed since a Find.
  enum class Version : uint64_t {};

  explicit RowCache(size_t size_bytes);
  ~RowCache();

  // If it isn't known, gives what Keep needs instead.
  std::optional<Version> Find(const Digest& digest, Row& row);
  // `bytes` were read from the database after Find gave `version`.
  void Keep(const Digest& digest, Version version, absl::string_view bytes);
  // Call it after the row has changed, and before anyone is told so.
  void Forget(const Digest& digest);

 private:
  static constexpr size_t kShards = 64;
  static constexpr size_t kWays = 8;
  struct Slot;
  struct Shard {
    absl::Mutex mutex;
    uint64_t changes = 0;
    uint64_t next_victim = 0;
  };
  // Where a digest may be: `kWays` slots from `first` on, guarded by `shard`.
  struct Place {
    Shard& shard;
    size_t first;
    uint16_t tag;
  };
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Place PlaceOf(const Digest& digest);
  std::optional<size_t> Search(const Place& place, const Digest& digest) const;

  const size_t sets_;
  // A few bits of each slot's digest, or 0 if it is empty, so that a search
  // reads only the slot that it wants.
  const std::unique_ptr<uint16_t[], Free> tags_;
  const std::unique_ptr<Slot[], Free> slots_;
  std::array<Shard, kShards> shards_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_ROW_CACHE_H_
