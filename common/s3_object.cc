#include "common/s3_object.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::StatusOr<S3Address> S3Address::Parse(absl::string_view uri) {
  constexpr size_t kBucketBytes = 255;
  constexpr size_t kKeyBytes = 1024;
  absl::string_view rest = uri;
  const bool has_scheme = absl::ConsumePrefix(&rest, "s3://");
  auto [bucket, key] = std::pair<std::string, std::string>(
      absl::StrSplit(rest, absl::MaxSplits('/', 1)));
  // The bucket may become part of a host's name.
  if (!has_scheme || bucket.empty() || bucket.size() > kBucketBytes ||
      !absl::ascii_isalnum(bucket.front()) ||
      !std::ranges::all_of(bucket, [](char c) {
        return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
      })) {
    return InvalidArgument(
        "an object's address is s3://BUCKET/KEY, where the bucket has only "
        "letters, digits, '.', '-' and '_'");
  }
  if (key.size() > kKeyBytes || ValidUtf8(key) != key) {
    return InvalidArgument(Quote(uri), " can't be in S3, whose keys are up to ",
                           kKeyBytes, " bytes of UTF-8");
  }
  return S3Address{std::move(bucket), std::move(key)};
}

std::string S3Address::ToString() const {
  return absl::StrCat("s3://", bucket, "/", key);
}

}  // namespace hasrun
