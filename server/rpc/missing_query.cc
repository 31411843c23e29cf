#include "server/rpc/missing_query.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "absl/strings/strip.h"
#include "common/status.h"
#include "proto/reapi_convert.h"

namespace hasrun {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr uint32_t kDigestTag = WireFormatLite::MakeTag(
    reapi::FindMissingBlobsRequest::kBlobDigestsFieldNumber,
    WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
constexpr size_t kHexBytes = 2 * Hash::kSizeBytes;

absl::Status Malformed() {
  return InvalidArgument("the request is not a FindMissingBlobsRequest");
}

absl::StatusOr<Digest> ReadDigest(absl::string_view message) {
  // As every encoder writes it: the hash, and then a size unless that is 0.
  absl::string_view rest = message;
  if (absl::ConsumePrefix(&rest, "\x0a\x40") && rest.size() > kHexBytes &&
      rest[kHexBytes] == '\x10') {
    const absl::string_view size = rest.substr(kHexBytes + 1);
    uint64_t size_bytes = 0;
    size_t used = 0;
    for (bool more = true; more && used < size.size() && used < 8; ++used) {
      size_bytes |= static_cast<uint64_t>(size[used] & 0x7f) << (7 * used);
      more = (size[used] & 0x80) != 0;
      if (!more && used + 1 == size.size()) {
        return ParseHexDigest(rest.substr(0, kHexBytes),
                              static_cast<int64_t>(size_bytes));
      }
    }
  }
  reapi::Digest digest;
  if (!digest.ParseFromArray(message.data(),
                             static_cast<int>(message.size()))) {
    return Malformed();
  }
  return FromProto(digest);
}

}  // namespace

absl::Status Parse(const grpc::ByteBuffer& bytes, MissingQuery& query) {
  if (!bytes.DumpToSingleSlice(&query.encoded_).ok()) return Malformed();
  const absl::string_view all(
      reinterpret_cast<const char*>(query.encoded_.begin()),
      query.encoded_.size());
  query.digests_.reserve(all.size() / kHexBytes);
  query.fields_.reserve(all.size() / kHexBytes);
  CodedInputStream in(query.encoded_.begin(), static_cast<int>(all.size()));
  std::string others;
  for (size_t start = 0; start < all.size(); start = in.CurrentPosition()) {
    const uint32_t tag = in.ReadTag();
    int size_bytes = 0;
    if (tag == kDigestTag
            ? !in.ReadVarintSizeAsInt(&size_bytes) || !in.Skip(size_bytes)
            : !WireFormatLite::SkipField(&in, tag)) {
      return Malformed();
    }
    const auto field = all.substr(start, in.CurrentPosition() - start);
    if (tag != kDigestTag) {
      absl::StrAppend(&others, field);
      continue;
    }
    ASSIGN_OR_RETURN(const Digest digest,
                     ReadDigest(field.substr(field.size() - size_bytes)));
    query.digests_.push_back(digest);
    query.fields_.push_back(field);
  }
  reapi::FindMissingBlobsRequest request;
  if (!request.ParseFromString(others)) return Malformed();
  query.instance_name_ = request.instance_name();
  return CheckDigestFunction(request.digest_function());
}

std::string MissingQuery::Answer(absl::Span<const uint32_t> missing) const {
  std::string encoded;
  encoded.reserve(encoded_.size() * missing.size() / (fields_.size() + 1) +
                  256);
  for (const uint32_t i : missing) {
    encoded.append(fields_[i].data(), fields_[i].size());
  }
  return encoded;
}

}  // namespace hasrun
