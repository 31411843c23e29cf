#include "hasrun/digest.h"

#include <algorithm>

#include "absl/strings/ascii.h"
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

int HexValue(char digit) {
  return absl::ascii_isdigit(digit) ? digit - '0'
                                    : absl::ascii_tolower(digit) - 'a' + 10;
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
  if (hex.size() != 2 * kSizeBytes ||
      !std::all_of(hex.begin(), hex.end(), absl::ascii_isxdigit)) {
    return InvalidArgument(Quote(hex), " is not 64 hexadecimal digits");
  }
  Hash hash;
  for (size_t i = 0; i < kSizeBytes; ++i) {
    hash.bytes_[i] =
        static_cast<char>(HexValue(hex[2 * i]) * 16 + HexValue(hex[2 * i + 1]));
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
