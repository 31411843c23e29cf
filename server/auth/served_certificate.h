#ifndef HASRUN_SERVER_AUTH_SERVED_CERTIFICATE_H_
#define HASRUN_SERVER_AUTH_SERVED_CERTIFICATE_H_

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "common/files.h"
#include "server/auth/key_pair.h"

namespace hasrun {

struct TlsOptions {
  // Both or neither.
  std::string certificate_path;
  std::string key_path;
  // Whether join strings hold the key's pin, or rely on an authority.
  bool pin = true;
};

// Follows the operator's certificate and key files.
//
// gRPC would take up a renewal that is half written, or whose two files don't
// match, and then refuse every client. So it is given a copy in memory, which
// only a pair that works replaces. Thread-safe.
class ServedCertificate {
 public:
  static absl::StatusOr<std::unique_ptr<ServedCertificate>> Start(
      TlsOptions options);
  ~ServedCertificate();

  // Of a file that holds both the certificate and the key.
  std::string path() const;
  CertificateFacts facts() const;

 private:
  explicit ServedCertificate(TlsOptions options);

  // Returns whether the files had changed.
  absl::StatusOr<bool> Refresh();
  absl::Status ReplaceCopy(const KeyPair& pair);
  void Follow();

  const TlsOptions options_;
  Descriptor copy_;
  KeyPair served_;
  mutable absl::Mutex mutex_;
  CertificateFacts facts_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stopping_;
  std::thread follower_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_AUTH_SERVED_CERTIFICATE_H_
