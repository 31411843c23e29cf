#include "server/blobs/verifier.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace hasrun {
namespace {

constexpr size_t kMarks = size_t{1} << 20;

}  // namespace

// calloc's pages take no memory until they are used.
Verifier::Verifier()
    : marks_(static_cast<uint64_t*>(std::calloc(kMarks, sizeof(uint64_t))),
             std::free) {}

bool Verifier::Matches(const Digest& digest, absl::string_view stored) {
  std::array<uint64_t, 2> bits;
  std::memcpy(bits.data(), digest.hash().bytes().data(), sizeof bits);
  const std::atomic_ref place(marks_.get()[bits[0] % kMarks]);
  // Never 0, as an empty place is.
  const uint64_t mark =
      (XXH3_64bits(stored.data(), stored.size()) ^ bits[1]) | 1;
  if (place.load(std::memory_order_relaxed) == mark) return true;
  if (Digest::Of(stored) != digest) return false;
  place.store(mark, std::memory_order_relaxed);
  return true;
}

}  // namespace hasrun
