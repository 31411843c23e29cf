// The names of things in an S3 store, for code that needn't link its client.
#ifndef HASRUN_COMMON_S3_OBJECT_H_
#define HASRUN_COMMON_S3_OBJECT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hasrun {

struct S3Address {
  // "s3://BUCKET/KEY". As in AWS's tools, the key is taken as it is written.
  static absl::StatusOr<S3Address> Parse(absl::string_view uri);

  std::string ToString() const;
  // Whether it stands for all the keys that start with it.
  bool is_prefix() const { return key.empty() || key.back() == '/'; }

  std::string bucket;
  std::string key;
};

// An object as it was at one time.
struct S3Object {
  S3Address address;
  // Without its quotes. It tells versions apart, but is no hash of the content.
  std::string etag;
  // Empty if the bucket keeps no versions, or the object came from a listing.
  std::string version_id;
  uint64_t size_bytes = 0;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_S3_OBJECT_H_
