// A private key with its certificate.
#ifndef HASRUN_SERVER_AUTH_KEY_PAIR_H_
#define HASRUN_SERVER_AUTH_KEY_PAIR_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hasrun/digest.h"

namespace hasrun {

// Both in PEM. Intermediate certificates follow the daemon's own.
struct KeyPair {
  std::string certificate;
  std::string key;

  friend bool operator==(const KeyPair&, const KeyPair&) = default;
};

struct CertificateFacts {
  Hash pin;
  absl::Time expiry;
};

// A new P-256 key, and a certificate for `host` that it signs itself.
absl::StatusOr<KeyPair> GenerateKeyPair(const std::string& host);

// Each reads one half, and InvalidArgument says what is wrong with it.
absl::StatusOr<std::string> ReadCertificateFile(const std::string& path);
absl::StatusOr<std::string> ReadKeyFile(const std::string& path);

// InvalidArgument unless TLS can be served with `pair`.
absl::StatusOr<CertificateFacts> Examine(const KeyPair& pair);

// One text, in which a reader finds the key and the certificate that Examine
// did, whatever else their files hold.
absl::StatusOr<std::string> Combine(const KeyPair& pair);

}  // namespace hasrun

#endif  // HASRUN_SERVER_AUTH_KEY_PAIR_H_
