// Signed requests to an S3 store, tried again while it is busy or out of reach.
#ifndef HASRUN_COMMON_S3_HTTP_H_
#define HASRUN_COMMON_S3_HTTP_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "common/s3/config.h"
#include "common/s3_object.h"

namespace hasrun {

// Both may be called from several threads, and again for the same offsets.
using ByteSource = std::function<absl::Status(uint64_t, absl::Span<char>)>;
using ByteSink = std::function<absl::Status(uint64_t, absl::string_view)>;

using HttpFields = std::map<std::string, std::string>;

struct S3Request {
  const char* method;
  S3Address address;
  HttpFields query;
  // In lower case.
  HttpFields headers;
  // The body, if it has one.
  ByteSource source;
  uint64_t size_bytes = 0;
  // If set, takes the body of a success.
  ByteSink sink;
  // Goes ahead after a cancel, to clean up.
  bool cleanup = false;
};

struct S3Response {
  int64_t status = 0;
  // In lower case.
  HttpFields headers;
  std::string body;
};

// Thread-safe. Connections are kept for reuse.
class S3Http {
 public:
  explicit S3Http(S3Config config);
  ~S3Http();

  // NotFound: no such key. PermissionDenied, Unavailable, Unimplemented and
  // Cancelled mean what they say. Aborted: a condition didn't hold.
  absl::StatusOr<S3Response> Send(const S3Request& request);

  // Soon ends the requests in flight, and fails later ones.
  void Cancel() { cancelled_ = true; }
  const S3Config& config() const { return config_; }

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  absl::Status SendOnce(const S3Request& request, const std::string& region,
                        S3Response& response);
  absl::StatusOr<S3Credentials> Credentials();
  std::string UrlOf(const S3Request& request, const std::string& region) const;

  const S3Config config_;
  std::atomic<bool> cancelled_ = false;
  absl::Mutex credentials_mutex_;
  S3Credentials credentials_ ABSL_GUARDED_BY(credentials_mutex_);
  absl::Time renewal_ ABSL_GUARDED_BY(credentials_mutex_) =
      absl::InfinitePast();
  absl::Mutex mutex_;
  std::vector<Handle> idle_ ABSL_GUARDED_BY(mutex_);
  // Of buckets that turned out to be in another than the configured one.
  std::map<std::string, std::string> regions_ ABSL_GUARDED_BY(mutex_);
};

// Undoes the encoding of a key in a listing.
std::string UrlDecode(absl::string_view text);

}  // namespace hasrun

#endif  // HASRUN_COMMON_S3_HTTP_H_
