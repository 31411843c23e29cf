#ifndef HASRUN_SERVER_CACHE_COUNTERS_H_
#define HASRUN_SERVER_CACHE_COUNTERS_H_

#include <atomic>
#include <cstdint>

namespace hasrun {

// What has happened since the daemon started. Each only grows.
struct Counters {
  using Counter = std::atomic<uint64_t>;

  // Fingerprints looked up, less those only peeked at.
  Counter hits;
  Counter misses;
  // What the hits had cost to compute.
  Counter saved_micros;

  // Publishes, by outcome.
  Counter stored;
  Counter already_stored;
  Counter conflicts;

  // Of blobs.
  Counter bytes_received;
  Counter bytes_sent;
  // Not uploaded, since the store had them.
  Counter bytes_avoided;
  // By how much compression made them smaller.
  Counter bytes_saved_receiving;
  Counter bytes_saved_sending;
  Counter bytes_saved_storing;

  Counter evicted_entries;
  // Of blobs that were deleted, for any reason.
  Counter freed_bytes;
  // Writes for which there was no room.
  Counter refused_writes;

  Counter damaged_blobs;
  // Entries that needed a damaged blob.
  Counter withdrawn_entries;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_COUNTERS_H_
