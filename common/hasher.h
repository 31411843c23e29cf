#ifndef HASRUN_COMMON_HASHER_H_
#define HASRUN_COMMON_HASHER_H_

#include <openssl/sha.h>

#include <cstdint>

#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

// Computes a digest piece by piece. A copy carries on from the same point.
class Hasher {
 public:
  Hasher();

  void Update(absl::string_view bytes);
  // The digest of everything so far.
  Digest Finish() const;
  uint64_t size_bytes() const { return size_bytes_; }

 private:
  SHA256_CTX state_;
  uint64_t size_bytes_ = 0;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_HASHER_H_
