#include "proto/convert.h"

#include "common/status.h"

namespace hasrun {

void ToProto(const Digest& digest, v1::Digest* message) {
  const absl::string_view hash = digest.hash().bytes();
  message->mutable_sha256()->assign(hash.data(), hash.size());
  message->set_size_bytes(digest.size_bytes());
}

absl::StatusOr<Digest> FromProto(const v1::Digest& message) {
  ASSIGN_OR_RETURN(const Hash hash, Hash::FromBytes(message.sha256()));
  return Digest::Create(hash, message.size_bytes());
}

}  // namespace hasrun
