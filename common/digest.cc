#include "hasrun/digest.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "common/hasher.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

const Hash& EmptyHash() {
  static const Hash kEmpty = Hash::Of("");
  return kEmpty;
}

}  // namespace

Hash Hash::Of(absl::string_view content) { return Digest::Of(content).hash(); }

absl::StatusOr<Hash> Hash::FromBytes(absl::string_view bytes) {
  if (bytes.size() != kSizeBytes) {
    return InvalidArgument("a SHA-256 value is 32 raw bytes, not ",
                           bytes.size());
  }
  Hash hash;
  std::memcpy(hash.bytes_.data(), bytes.data(), kSizeBytes);
  return hash;
}

absl::StatusOr<Hash> Hash::Parse(absl::string_view hex) {
  const auto malformed = [&] {
    return InvalidArgument(Quote(hex), " is not 64 hexadecimal digits");
  };
  std::array<uint8_t, 2 * kSizeBytes> digits;
  if (hex.size() != digits.size()) return malformed();
  std::memcpy(digits.data(), hex.data(), digits.size());
  // Without branches, so that the compiler does many digits at once: one call
  // of the Remote Execution API may hold thousands of these.
  uint8_t bad = 0;
  for (uint8_t& digit : digits) {
    const uint8_t number = digit - '0';
    const uint8_t letter = (digit | ' ') - 'a';
    bad |= static_cast<uint8_t>(number > 9) & static_cast<uint8_t>(letter > 5);
    digit = std::min<uint8_t>(number, letter + 10);
  }
  if (bad != 0) return malformed();
  Hash hash;
  for (size_t i = 0; i < kSizeBytes; ++i) {
    hash.bytes_[i] = static_cast<char>(digits[2 * i] << 4 | digits[2 * i + 1]);
  }
  return hash;
}

std::string Hash::ToString() const { return absl::BytesToHexString(bytes()); }

Digest::Digest() : Digest(EmptyHash(), 0) {}

Digest Digest::Of(absl::string_view content) {
  Hasher hasher;
  hasher.Update(content);
  return hasher.Finish();
}

absl::StatusOr<Digest> Digest::Create(const Hash& hash, uint64_t size_bytes) {
  if (size_bytes > limits::kBlobBytes) {
    return InvalidArgument("a blob of ", size_bytes,
                           " bytes is past the limit of ", limits::kBlobBytes);
  }
  if ((size_bytes == 0) != (hash == EmptyHash())) {
    return InvalidArgument("no blob of ", size_bytes, " bytes has the hash ",
                           hash.ToString());
  }
  return Digest(hash, size_bytes);
}

absl::StatusOr<Digest> Digest::Parse(absl::string_view text) {
  const size_t slash = text.find('/');
  uint64_t size_bytes = 0;
  if (slash == absl::string_view::npos ||
      !absl::SimpleAtoi(text.substr(slash + 1), &size_bytes)) {
    return InvalidArgument(Quote(text),
                           " is not a digest; write it as SHA256/SIZE");
  }
  ASSIGN_OR_RETURN(const Hash hash, Hash::Parse(text.substr(0, slash)));
  return Create(hash, size_bytes);
}

std::string Digest::ToString() const {
  return absl::StrCat(hash_.ToString(), "/", size_bytes_);
}

}  // namespace hasrun
