#include "server/index/row_cache.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace hasrun {

struct RowCache::Slot {
  Digest digest;
  Row row;
};

// calloc's pages take no memory until they are used.
RowCache::RowCache(size_t size_bytes)
    : sets_(std::max<size_t>(1, size_bytes / (kWays * sizeof(Slot)))),
      tags_(
          static_cast<uint16_t*>(std::calloc(sets_ * kWays, sizeof(uint16_t)))),
      slots_(static_cast<Slot*>(std::calloc(sets_ * kWays, sizeof(Slot)))) {}

RowCache::~RowCache() = default;

RowCache::Place RowCache::PlaceOf(const Digest& digest) {
  // Digests that someone chose to collide only push each other out.
  std::array<uint32_t, 2> bits;
  std::memcpy(bits.data(), digest.hash().bytes().data(), sizeof bits);
  const size_t set = bits[0] * sets_ >> 32;
  return {shards_[set % kShards], set * kWays,
          static_cast<uint16_t>(bits[1] | 1)};
}

std::optional<size_t> RowCache::Search(const Place& place,
                                       const Digest& digest) const {
  for (size_t i = place.first; i < place.first + kWays; ++i) {
    if (tags_[i] == place.tag && slots_[i].digest == digest) return i;
  }
  return std::nullopt;
}

std::optional<RowCache::Version> RowCache::Find(const Digest& digest,
                                                Row& row) {
  const Place place = PlaceOf(digest);
  const absl::MutexLock lock(&place.shard.mutex);
  const std::optional<size_t> found = Search(place, digest);
  if (!found) return Version{place.shard.changes};
  row = slots_[*found].row;
  return std::nullopt;
}

void RowCache::Keep(const Digest& digest, Version version,
                    absl::string_view bytes) {
  if (bytes.size() > sizeof Row::bytes_) return;
  const Place place = PlaceOf(digest);
  const absl::MutexLock lock(&place.shard.mutex);
  // Otherwise (1) a reader could get the old row, (2) a writer change and
  // forget it, and (3) the reader keep the old one for good.
  if (Version{place.shard.changes} != version || Search(place, digest)) return;
  const uint16_t* tags = &tags_[place.first];
  size_t way = std::find(tags, tags + kWays, 0) - tags;
  if (way == kWays) way = place.shard.next_victim++ % kWays;
  tags_[place.first + way] = place.tag;
  Slot& slot = slots_[place.first + way];
  slot.digest = digest;
  slot.row.size_ = bytes.copy(slot.row.bytes_.data(), bytes.size());
}

void RowCache::Forget(const Digest& digest) {
  const Place place = PlaceOf(digest);
  const absl::MutexLock lock(&place.shard.mutex);
  ++place.shard.changes;
  if (const auto found = Search(place, digest)) tags_[*found] = 0;
}

}  // namespace hasrun
