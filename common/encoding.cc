#include "common/encoding.h"

#include <endian.h>

#include <cstring>

#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

template <typename Integer>
void AppendRaw(Integer value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Integer>
Integer LoadRaw(absl::string_view bytes) {
  Integer value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

void AppendUint32(uint32_t value, std::string& out) {
  AppendRaw<uint32_t>(htobe32(value), out);
}

void AppendUint64(uint64_t value, std::string& out) {
  AppendRaw<uint64_t>(htobe64(value), out);
}

void AppendString(absl::string_view bytes, std::string& out) {
  AppendUint32(static_cast<uint32_t>(bytes.size()), out);
  out.append(bytes.data(), bytes.size());
}

void AppendDigest(const Digest& digest, std::string& out) {
  out.append(digest.hash().bytes().data(), Hash::kSizeBytes);
  AppendUint64(digest.size_bytes(), out);
}

absl::Status Decoder::ExpectHeader(absl::string_view header) {
  if (absl::ConsumePrefix(&rest_, header)) return absl::OkStatus();
  return InvalidArgument("it starts with ",
                         Quote(rest_.substr(0, header.size())), ", not ",
                         Quote(header));
}

absl::StatusOr<absl::string_view> Decoder::ReadBytes(size_t count) {
  if (count > rest_.size()) return InvalidArgument("it is cut short");
  const absl::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return bytes;
}

absl::StatusOr<char> Decoder::ReadByte() {
  ASSIGN_OR_RETURN(const absl::string_view bytes, ReadBytes(1));
  return bytes[0];
}

absl::StatusOr<uint32_t> Decoder::ReadUint32() {
  ASSIGN_OR_RETURN(const absl::string_view bytes, ReadBytes(sizeof(uint32_t)));
  return be32toh(LoadRaw<uint32_t>(bytes));
}

absl::StatusOr<uint64_t> Decoder::ReadUint64() {
  ASSIGN_OR_RETURN(const absl::string_view bytes, ReadBytes(sizeof(uint64_t)));
  return be64toh(LoadRaw<uint64_t>(bytes));
}

absl::StatusOr<absl::string_view> Decoder::ReadString() {
  ASSIGN_OR_RETURN(const uint32_t size_bytes, ReadUint32());
  return ReadBytes(size_bytes);
}

absl::StatusOr<Digest> Decoder::ReadDigest() {
  ASSIGN_OR_RETURN(const absl::string_view bytes, ReadBytes(Hash::kSizeBytes));
  ASSIGN_OR_RETURN(const Hash hash, Hash::FromBytes(bytes));
  ASSIGN_OR_RETURN(const uint64_t size_bytes, ReadUint64());
  return Digest::Create(hash, size_bytes);
}

}  // namespace hasrun
