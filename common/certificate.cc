#include "common/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <string>

#include "common/status.h"

namespace hasrun {

OpenSslPointer<BIO> ReadFromMemory(absl::string_view bytes) {
  return OpenSslPointer<BIO>(
      BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

absl::StatusOr<OpenSslPointer<X509>> ParseCertificate(absl::string_view pem) {
  OpenSslPointer<X509> certificate(
      PEM_read_bio_X509(ReadFromMemory(pem).get(), nullptr, nullptr, nullptr));
  if (certificate) return certificate;
  ERR_clear_error();
  return InvalidArgument(
      "it holds no certificate; give a PEM file, with a line "
      "-----BEGIN CERTIFICATE-----");
}

Hash PinOf(const X509& certificate) {
  const X509_PUBKEY* key = X509_get_X509_PUBKEY(&certificate);
  std::string encoded(i2d_X509_PUBKEY(key, nullptr), '\0');
  auto* out = reinterpret_cast<unsigned char*>(encoded.data());
  i2d_X509_PUBKEY(key, &out);
  return Hash::Of(encoded);
}

}  // namespace hasrun
