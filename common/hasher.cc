// The EVP interface loads OpenSSL's configuration and providers on first use,
// which would be a large part of a hit's time. These calls run the same code.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "common/hasher.h"

#include <array>

namespace hasrun {

Hasher::Hasher() { SHA256_Init(&state_); }

void Hasher::Update(absl::string_view bytes) {
  SHA256_Update(&state_, bytes.data(), bytes.size());
  size_bytes_ += bytes.size();
}

Digest Hasher::Finish() const {
  SHA256_CTX state = state_;
  std::array<char, Hash::kSizeBytes> bytes;
  SHA256_Final(reinterpret_cast<unsigned char*>(bytes.data()), &state);
  return {Hash(bytes), size_bytes_};
}

}  // namespace hasrun
