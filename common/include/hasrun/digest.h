// The names of content and of recipes.
#ifndef HASRUN_DIGEST_H_
#define HASRUN_DIGEST_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hasrun {

// A SHA-256 value.
class Hash {
 public:
  static constexpr size_t kSizeBytes = 32;

  // All zeros.
  Hash() = default;
  explicit Hash(const std::array<char, kSizeBytes>& bytes) : bytes_(bytes) {}

  static Hash Of(absl::string_view content);
  // InvalidArgument unless `bytes` is 32 bytes long.
  static absl::StatusOr<Hash> FromBytes(absl::string_view bytes);
  // InvalidArgument unless `hex` is 64 hexadecimal digits.
  static absl::StatusOr<Hash> Parse(absl::string_view hex);

  absl::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  // As sha256sum prints it.
  std::string ToString() const;

  friend bool operator==(const Hash&, const Hash&) = default;
  friend std::strong_ordering operator<=>(const Hash& a, const Hash& b) {
    return std::memcmp(a.bytes_.data(), b.bytes_.data(), kSizeBytes) <=> 0;
  }
  template <typename State>
  friend State AbslHashValue(State state, const Hash& hash) {
    return State::combine_contiguous(std::move(state), hash.bytes_.data(),
                                     kSizeBytes);
  }

 private:
  std::array<char, kSizeBytes> bytes_{};
};

// The hash of an encoded recipe.
using Fingerprint = Hash;

// Names a blob by hash and length. Every instance is well formed.
class Digest {
 public:
  // The empty blob's.
  Digest();

  static Digest Of(absl::string_view content);
  // InvalidArgument if the size is past the limit, or if only one of the two
  // is the empty blob's.
  static absl::StatusOr<Digest> Create(const Hash& hash, uint64_t size_bytes);
  // Reads what ToString writes.
  static absl::StatusOr<Digest> Parse(absl::string_view text);

  const Hash& hash() const { return hash_; }
  uint64_t size_bytes() const { return size_bytes_; }
  bool empty() const { return size_bytes_ == 0; }
  // "HASH/SIZE".
  std::string ToString() const;

  friend bool operator==(const Digest&, const Digest&) = default;
  friend std::strong_ordering operator<=>(const Digest&,
                                          const Digest&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const Digest& digest) {
    return State::combine(std::move(state), digest.hash_, digest.size_bytes_);
  }

 private:
  friend class Hasher;
  Digest(const Hash& hash, uint64_t size_bytes)
      : hash_(hash), size_bytes_(size_bytes) {}

  Hash hash_;
  uint64_t size_bytes_;
};

}  // namespace hasrun

#endif  // HASRUN_DIGEST_H_
