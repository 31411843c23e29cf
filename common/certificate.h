// Reading X.509 certificates.
#ifndef HASRUN_COMMON_CERTIFICATE_H_
#define HASRUN_COMMON_CERTIFICATE_H_

#include <openssl/x509.h>

#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

struct OpenSslDeleter {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
};
template <typename T>
using OpenSslPointer = std::unique_ptr<T, OpenSslDeleter>;

// `bytes` must outlive the result.
OpenSslPointer<BIO> ReadFromMemory(absl::string_view bytes);

// The first certificate in `pem`.
absl::StatusOr<OpenSslPointer<X509>> ParseCertificate(absl::string_view pem);

// The SHA-256 of the certificate's SubjectPublicKeyInfo, which a renewal that
// keeps the key doesn't change.
Hash PinOf(const X509& certificate);

}  // namespace hasrun

#endif  // HASRUN_COMMON_CERTIFICATE_H_
