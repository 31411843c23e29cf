#include "proto/reapi_convert.h"

#include "common/status.h"

namespace hasrun {

absl::StatusOr<Digest> FromProto(const reapi::Digest& message) {
  return ParseHexDigest(message.hash(), message.size_bytes());
}

absl::StatusOr<Digest> ParseHexDigest(absl::string_view hash,
                                      int64_t size_bytes) {
  if (size_bytes < 0) {
    return InvalidArgument("a blob can't have ", size_bytes, " bytes");
  }
  ASSIGN_OR_RETURN(const Hash parsed, Hash::Parse(hash));
  return Digest::Create(parsed, size_bytes);
}

void ToProto(const Digest& digest, reapi::Digest* message) {
  message->set_hash(digest.hash().ToString());
  message->set_size_bytes(static_cast<int64_t>(digest.size_bytes()));
}

absl::Status CheckDigestFunction(int function) {
  if (reapi::DigestFunction::Value_IsValid(function)) return absl::OkStatus();
  return InvalidArgument("the digest function ", function,
                         " is not served; use SHA-256");
}

}  // namespace hasrun
