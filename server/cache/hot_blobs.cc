#include "server/cache/hot_blobs.h"

#include <cstring>
#include <utility>

namespace hasrun {
namespace {

// With its places in the map and the queue.
uint64_t CostOf(const Digest& digest) { return digest.size_bytes() + 200; }

}  // namespace

HotBlobs::Shard& HotBlobs::ShardOf(const Digest& digest) {
  return shards_[static_cast<uint8_t>(digest.hash().bytes().back()) % kShards];
}

std::optional<std::string> HotBlobs::Find(const Digest& digest) {
  Shard& shard = ShardOf(digest);
  const absl::MutexLock lock(&shard.mutex);
  const auto found = shard.blobs.find(digest);
  if (found == shard.blobs.end()) return std::nullopt;
  return found->second;
}

bool HotBlobs::WasReadBefore(const Digest& digest) {
  constexpr size_t kTraces = size_t{1} << 15;
  std::array<uint16_t, 2> bits;
  std::memcpy(bits.data(), digest.hash().bytes().data(), sizeof bits);
  Shard& shard = ShardOf(digest);
  const absl::MutexLock lock(&shard.mutex);
  shard.traces.resize(kTraces);
  return std::exchange(shard.traces[bits[0] % kTraces], bits[1]) == bits[1];
}

void HotBlobs::Keep(const Digest& digest, absl::string_view bytes) {
  Shard& shard = ShardOf(digest);
  const absl::MutexLock lock(&shard.mutex);
  if (!shard.blobs.try_emplace(digest, bytes).second) return;
  shard.oldest_first.push_back(digest);
  shard.used_bytes += CostOf(digest);
  while (shard.used_bytes > shard_bytes_) {
    shard.used_bytes -= CostOf(shard.oldest_first.front());
    shard.blobs.erase(shard.oldest_first.front());
    shard.oldest_first.pop_front();
  }
}

}  // namespace hasrun
