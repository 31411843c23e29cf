#include "client/src/transport/pinned_tls.h"

#include <grpcpp/security/tls_credentials_options.h>

#include <utility>

#include "common/certificate.h"

namespace hasrun {
namespace {

namespace tls = grpc::experimental;

// Given no root, gRPC parses the system's whole bundle, even when it isn't
// going to check a chain. Nothing is trusted for this one's sake.
constexpr char kUnusedRoot[] = R"(-----BEGIN CERTIFICATE-----
MIG+MHICAQEwBQYDK2VwMAwxCjAIBgNVBAMMAS0wHhcNMjcwMTAyMDYyMzM4WhcN
MjcwMTAzMDYyMzM4WjAMMQowCAYDVQQDDAEtMCowBQYDK2VwAyEAvYFwYKD2NACZ
2y2u0nL8gPmIVDUgVBYgycVlCkRu3cMwBQYDK2VwA0EAVuwjglLKTu9dEqSJQo4I
hLoognJr3Y3Qt9eUG9ZZ0X1gYrlKXMgPBSy2NTRnP2ZYo+dstQ63Rp+/1m/HUO8n
CQ==
-----END CERTIFICATE-----
)";

// The handshake has shown that the peer holds its certificate's key.
class PinVerifier final : public tls::ExternalCertificateVerifier {
 public:
  PinVerifier(const Hash& pin, std::shared_ptr<std::atomic<bool>> mismatch)
      : pin_(pin), mismatch_(std::move(mismatch)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*callback*/,
              grpc::Status* verdict) override {
    const grpc::string_ref pem = request->peer_cert();
    const auto certificate = ParseCertificate({pem.data(), pem.size()});
    if (certificate.ok() && PinOf(**certificate) == pin_) {
      *verdict = grpc::Status::OK;
    } else {
      *mismatch_ = true;
      *verdict = {grpc::StatusCode::UNAUTHENTICATED, "the pin doesn't match"};
    }
    return true;
  }

  void Cancel(tls::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  const Hash pin_;
  const std::shared_ptr<std::atomic<bool>> mismatch_;
};

}  // namespace

std::shared_ptr<grpc::ChannelCredentials> PinnedTlsCredentials(
    const Hash& pin, std::shared_ptr<std::atomic<bool>> mismatch) {
  tls::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(
      std::make_shared<tls::StaticDataCertificateProvider>(kUnusedRoot));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(
      tls::ExternalCertificateVerifier::Create<PinVerifier>(
          pin, std::move(mismatch)));
  return tls::TlsCredentials(options);
}

}  // namespace hasrun
