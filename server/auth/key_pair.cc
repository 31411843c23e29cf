#include "server/auth/key_pair.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <ctime>
#include <memory>

#include "absl/strings/strip.h"
#include "common/certificate.h"
#include "common/encoding.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr int kValidDays = 3650;

std::string TakeOpenSslError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "unknown reason" : reason;
}

absl::StatusOr<OpenSslPointer<EVP_PKEY>> ParseKey(absl::string_view pem) {
  // Or OpenSSL would ask for one at the terminal.
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  OpenSslPointer<EVP_PKEY> key(PEM_read_bio_PrivateKey(
      ReadFromMemory(pem).get(), nullptr, no_passphrase, nullptr));
  if (key) return key;
  ERR_clear_error();
  return InvalidArgument(
      "it holds no private key that can be read; give a PEM file without a "
      "passphrase");
}

// For clients that check names, as those of other tools do.
bool AddHostName(X509& certificate, std::string host) {
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  for (const char* kind : {"IP:", "DNS:"}) {
    X509_EXTENSION* name = X509V3_EXT_conf_nid(
        nullptr, nullptr, NID_subject_alt_name, (kind + host).c_str());
    const bool added = name != nullptr && X509_add_ext(&certificate, name, -1);
    X509_EXTENSION_free(name);
    if (added) return true;
    ERR_clear_error();
  }
  return false;
}

std::string TextOf(BIO& bio) {
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(&bio, &data);
  return {data, size};
}

std::string FormatKey(const EVP_PKEY& key) {
  const OpenSslPointer<BIO> pem(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(pem.get(), &key, nullptr, nullptr, 0, nullptr,
                           nullptr);
  return TextOf(*pem);
}

}  // namespace

absl::StatusOr<KeyPair> GenerateKeyPair(const std::string& host) {
  const OpenSslPointer<EVP_PKEY> key(EVP_EC_gen("P-256"));
  const OpenSslPointer<X509> owned(X509_new());
  const OpenSslPointer<BIO> certificate_pem(BIO_new(BIO_s_mem()));
  X509* certificate = owned.get();
  X509_NAME* name = X509_get_subject_name(certificate);
  const uint64_t serial = *Decoder(RandomBytes(8)).ReadUint64();
  const bool made =
      key && X509_set_version(certificate, X509_VERSION_3) &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), kValidDays, 0,
                       nullptr) &&
      X509_NAME_add_entry_by_txt(
          name, "CN", MBSTRING_ASC,
          reinterpret_cast<const unsigned char*>("hasrund"), -1, -1, 0) &&
      X509_set_issuer_name(certificate, name) &&
      X509_set_pubkey(certificate, key.get()) &&
      AddHostName(*certificate, host) &&
      X509_sign(certificate, key.get(), EVP_sha256()) &&
      PEM_write_bio_X509(certificate_pem.get(), certificate);
  if (!made) {
    return absl::InternalError("making a certificate: " + TakeOpenSslError());
  }
  return KeyPair{TextOf(*certificate_pem), FormatKey(*key)};
}

absl::StatusOr<std::string> ReadCertificateFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadFile(path, limits::kMiB));
  RETURN_IF_ERROR(Annotate(ParseCertificate(pem).status(), Quote(path)));
  return pem;
}

absl::StatusOr<std::string> ReadKeyFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadFile(path, limits::kMiB));
  RETURN_IF_ERROR(Annotate(ParseKey(pem).status(), Quote(path)));
  return pem;
}

absl::StatusOr<CertificateFacts> Examine(const KeyPair& pair) {
  ASSIGN_OR_RETURN(const auto certificate, ParseCertificate(pair.certificate));
  ASSIGN_OR_RETURN(const auto key, ParseKey(pair.key));
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    return InvalidArgument(
        "the key is not the certificate's; give the key that the certificate "
        "was issued for, and put that certificate first in its file");
  }
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(
      SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate(context.get(), certificate.get()) != 1) {
    return InvalidArgument("OpenSSL refuses the certificate (",
                           TakeOpenSslError(), "); have a new one issued");
  }
  std::tm expiry{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry);
  return CertificateFacts{PinOf(*certificate),
                          absl::FromTM(expiry, absl::UTCTimeZone())};
}

absl::StatusOr<std::string> Combine(const KeyPair& pair) {
  ASSIGN_OR_RETURN(const auto key, ParseKey(pair.key));
  // OpenSSL passes over a byte order mark only at the start.
  return absl::StrCat(FormatKey(*key),
                      absl::StripPrefix(pair.certificate, "\xef\xbb\xbf"));
}

}  // namespace hasrun
