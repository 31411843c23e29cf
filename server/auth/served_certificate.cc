#include "server/auth/served_certificate.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "server/log/log.h"

namespace hasrun {

ServedCertificate::ServedCertificate(TlsOptions options)
    : options_(std::move(options)) {}

absl::StatusOr<std::unique_ptr<ServedCertificate>> ServedCertificate::Start(
    TlsOptions options) {
  std::unique_ptr<ServedCertificate> served(
      new ServedCertificate(std::move(options)));
  RETURN_IF_ERROR(served->Refresh().status());
  served->follower_ = std::thread(&ServedCertificate::Follow, served.get());
  return served;
}

ServedCertificate::~ServedCertificate() {
  stopping_.Notify();
  if (follower_.joinable()) follower_.join();
}

std::string ServedCertificate::path() const {
  return absl::StrCat("/proc/self/fd/", copy_.get());
}

CertificateFacts ServedCertificate::facts() const {
  const absl::MutexLock lock(&mutex_);
  return facts_;
}

absl::StatusOr<bool> ServedCertificate::Refresh() {
  KeyPair pair;
  ASSIGN_OR_RETURN(pair.certificate,
                   ReadFile(options_.certificate_path, limits::kMiB));
  ASSIGN_OR_RETURN(pair.key, ReadFile(options_.key_path, limits::kMiB));
  if (copy_.valid() && pair == served_) return false;
  const absl::StatusOr<CertificateFacts> facts = Examine(pair);
  RETURN_IF_ERROR(Annotate(facts.status(), Quote(options_.certificate_path),
                           " with ", Quote(options_.key_path)));
  RETURN_IF_ERROR(ReplaceCopy(pair));
  served_ = std::move(pair);
  const absl::MutexLock lock(&mutex_);
  facts_ = *facts;
  return true;
}

absl::Status ServedCertificate::ReplaceCopy(const KeyPair& pair) {
  Descriptor fresh(memfd_create("hasrund-tls", MFD_CLOEXEC));
  if (!fresh.valid()) return ERRNO_ERROR("copying the certificate");
  ASSIGN_OR_RETURN(const std::string pem, Combine(pair));
  RETURN_IF_ERROR(WriteAll(fresh.get(), pem));
  if (!copy_.valid()) {
    copy_ = std::move(fresh);
  } else if (dup3(fresh.get(), copy_.get(), O_CLOEXEC) < 0) {
    return ERRNO_ERROR("copying the certificate");
  }
  return absl::OkStatus();
}

void ServedCertificate::Follow() {
  absl::Status reported;
  while (!stopping_.WaitForNotificationWithTimeout(absl::Seconds(1))) {
    const Hash pin_before = facts().pin;
    const absl::StatusOr<bool> changed = Refresh();
    if (!changed.ok() && changed.status() != reported) {
      Log(Severity::kWarning,
          Annotate(changed.status(), "keeping the certificate in use")
              .message());
    }
    reported = changed.status();
    if (!changed.value_or(false)) continue;
    Log(Severity::kInfo, "loaded a new certificate");
    if (options_.pin && facts().pin != pin_before) {
      Log(Severity::kWarning,
          "the new certificate has a new key, so the join strings issued so "
          "far no longer work; put the old key back, or create new tokens");
    }
  }
}

}  // namespace hasrun
