#ifndef HASRUN_COMMON_S3_CLIENT_H_
#define HASRUN_COMMON_S3_CLIENT_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/s3/http.h"
#include "hasrun/digest.h"

namespace hasrun {

// A multipart upload that is neither completed nor aborted.
struct S3Upload {
  S3Address address;
  std::string id;
};

// Reads and writes objects in any S3-compatible store. Errors are those of
// S3Http::Send, and name the object. Thread-safe.
class S3Client {
 public:
  // An object up to this size takes one request. Others go in parallel parts.
  static constexpr uint64_t kPartBytes = uint64_t{16} << 20;

  explicit S3Client(S3Config config) : http_(std::move(config)) {}

  // Nothing if there is no such object.
  absl::StatusOr<std::optional<S3Object>> Head(const S3Address& address);

  // FailedPrecondition if the store says that it has no such bucket.
  absl::Status CheckBucket(const std::string& bucket);

  // Visits the objects whose keys start with the prefix's, across pages.
  absl::Status List(const S3Address& prefix,
                    absl::FunctionRef<absl::Status(S3Object)> visit);

  // The same, with each one's age by the store's own clock.
  absl::Status ListWithAges(
      const S3Address& prefix,
      absl::FunctionRef<absl::Status(S3Object, absl::Duration)> visit);
  absl::Status ListUploads(
      const S3Address& prefix,
      absl::FunctionRef<absl::Status(S3Upload, absl::Duration)> visit);

  // Gives `sink` a range of the object, at its offsets in the object. Aborted:
  // it is no longer that version.
  absl::Status Read(const S3Object& object, uint64_t offset, uint64_t length,
                    const ByteSink& sink);

  // Reads it all into `sink`. `readback` must give what `sink` took, which lets
  // parts come in any order while they are hashed in theirs.
  absl::StatusOr<Digest> Download(const S3Object& object, const ByteSink& sink,
                                  const ByteSource& readback);

  // Writes the object whole or not at all. Aborted: what stood there wasn't the
  // version with `replaced_etag`, or if that is empty, nothing. A store that
  // has no conditional writes doesn't check.
  absl::StatusOr<S3Object> Upload(const S3Address& address,
                                  const Digest& digest,
                                  const ByteSource& source,
                                  const std::string& replaced_etag);

  // For objects that nobody else writes.

  // Gives `sink` as much of a range as the object has, at its offsets in the
  // object, and returns the object's size. OutOfRange: it has none of it.
  absl::StatusOr<uint64_t> ReadRange(const S3Address& address, uint64_t offset,
                                     uint64_t length, const ByteSink& sink);
  absl::Status Put(const S3Address& address, uint64_t size_bytes,
                   const ByteSource& source);
  // OK if it is absent.
  absl::Status Delete(const S3Address& address);

  absl::StatusOr<S3Upload> BeginUpload(const S3Address& address);
  // Parts count from 0. Returns the part's ETag.
  absl::StatusOr<std::string> PutPart(const S3Upload& upload, size_t part,
                                      uint64_t size_bytes,
                                      const ByteSource& source);
  absl::Status CompleteUpload(const S3Upload& upload,
                              const std::vector<std::string>& etags);
  // Deletes no object. OK if it has ended. Goes ahead after a cancel.
  absl::Status AbortUpload(const S3Upload& upload);

  // For short ones. NotFound if it is absent.
  absl::StatusOr<std::string> GetText(const S3Address& address);
  enum class Existing { kReplace, kKeep };
  // Aborted if one was kept, which only a store with conditional writes does.
  absl::Status PutText(const S3Address& address, std::string text,
                       Existing existing);

  void Cancel() { http_.Cancel(); }
  const S3Config& config() const { return http_.config(); }

 private:
  absl::StatusOr<S3Response> Send(const S3Request& request);
  absl::StatusOr<S3Response> SendIfUnchanged(S3Request request,
                                             const std::string& etag);
  absl::StatusOr<S3Response> SendForRange(S3Request request, uint64_t offset,
                                          uint64_t length, const ByteSink& sink,
                                          uint64_t& received_bytes);
  absl::StatusOr<S3Response> UploadParts(const S3Upload& upload,
                                         uint64_t size_bytes,
                                         const ByteSource& source,
                                         const std::string& replaced_etag);

  S3Http http_;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_S3_CLIENT_H_
