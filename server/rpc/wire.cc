#include "server/rpc/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <array>
#include <utility>

#include "common/status.h"
#include "proto/convert.h"

namespace hasrun {

using google::protobuf::io::CodedOutputStream;

absl::Status Parse(const grpc::ByteBuffer& bytes,
                   google::protobuf::MessageLite& message) {
  if (!bytes.Valid()) return InvalidArgument("the call has no request");
  grpc::ByteBuffer shared = bytes;
  grpc::ProtoBufferReader reader(&shared);
  if (message.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
  return InvalidArgument("the request is not a ", message.GetTypeName());
}

absl::Status CheckCount(absl::string_view what, size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return InvalidArgument(count, " ", what,
                         " in one call are past the limit of ", limit);
}

absl::StatusOr<std::vector<Hash>> ParseHashes(
    absl::string_view what, const Repeated<std::string>& hashes) {
  RETURN_IF_ERROR(CheckCount(what, hashes.size(), limits::kBatchItems));
  std::vector<Hash> parsed;
  parsed.reserve(hashes.size());
  for (const std::string& bytes : hashes) {
    const absl::StatusOr<Hash> hash = Hash::FromBytes(bytes);
    if (!hash.ok()) return Annotate(hash.status(), what);
    parsed.push_back(*hash);
  }
  return parsed;
}

absl::StatusOr<std::vector<Digest>> ParseDigests(
    const Repeated<v1::Digest>& digests) {
  RETURN_IF_ERROR(CheckCount("digests", digests.size(), limits::kBatchItems));
  std::vector<Digest> parsed;
  parsed.reserve(digests.size());
  for (const v1::Digest& digest : digests) {
    ASSIGN_OR_RETURN(parsed.emplace_back(), FromProto(digest));
  }
  return parsed;
}

absl::StatusOr<std::vector<ClaimedBlob>> ParseBlobs(
    const Repeated<v1::Blob>& blobs) {
  RETURN_IF_ERROR(CheckCount("blobs", blobs.size(), limits::kBatchItems));
  std::vector<ClaimedBlob> parsed;
  size_t size_bytes = 0;
  for (const v1::Blob& blob : blobs) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(blob.digest()));
    parsed.push_back({digest, blob.data()});
    size_bytes += blob.data().size();
  }
  RETURN_IF_ERROR(
      CheckCount("bytes of blobs", size_bytes, limits::kBatchBytes));
  return parsed;
}

absl::StatusOr<EntryKey::Role> ParseRole(v1::Key::Role role) {
  switch (role) {
    case v1::Key::MADE:
      return EntryKey::Role::kMade;
    case v1::Key::USED:
      return EntryKey::Role::kUsed;
    case v1::Key::SIMILAR:
      return EntryKey::Role::kSimilar;
    case v1::Key::WATCH:
      return EntryKey::Role::kWatch;
    default:
      return InvalidArgument("a key has an unknown role");
  }
}

absl::StatusOr<EntryKey> ParseKey(const v1::Key& key) {
  const absl::StatusOr<Hash> value = Hash::FromBytes(key.value());
  RETURN_IF_ERROR(Annotate(value.status(), "a key"));
  ASSIGN_OR_RETURN(const EntryKey::Role role, ParseRole(key.role()));
  return EntryKey{role, *value};
}

absl::StatusOr<size_t> ParsePageSize(uint32_t page_size) {
  RETURN_IF_ERROR(CheckCount("entries", page_size, limits::kBatchItems));
  return page_size == 0 ? 100 : page_size;
}

grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message) {
  return ToBuffer(message.SerializeAsString());
}

grpc::ByteBuffer ToBuffer(std::string encoded) {
  auto* owned = new std::string(std::move(encoded));
  const grpc::Slice slice(
      owned->data(), owned->size(),
      [](void* string) { delete static_cast<std::string*>(string); }, owned);
  return {&slice, 1};
}

void AppendFieldHeader(int field_number, size_t size_bytes, std::string& out) {
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> header;
  uint8_t* end = CodedOutputStream::WriteVarint32ToArray(
      field_number << 3 | kLengthDelimited, header.data());
  end = CodedOutputStream::WriteVarint64ToArray(size_bytes, end);
  out.append(reinterpret_cast<const char*>(header.data()), end - header.data());
}

size_t FieldBytes(size_t size_bytes) {
  return 1 + CodedOutputStream::VarintSize64(size_bytes) + size_bytes;
}

}  // namespace hasrun
