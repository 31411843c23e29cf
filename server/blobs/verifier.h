#ifndef HASRUN_SERVER_BLOBS_VERIFIER_H_
#define HASRUN_SERVER_BLOBS_VERIFIER_H_

#include <cstdint>
#include <memory>

#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

// Looks for damage in stored bytes. It remembers a checksum of the blobs that
// matched their digests, which is ten times as quick to compute again. That
// guards against accidents alone, so it is not for bytes that a client sends.
// Thread-safe.
class Verifier {
 public:
  Verifier();

  bool Matches(const Digest& digest, absl::string_view stored);

 private:
  std::unique_ptr<uint64_t, void (*)(void*)> marks_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_VERIFIER_H_
