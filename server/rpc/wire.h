// From gRPC's bytes to well-formed values within the limits, and back.
#ifndef HASRUN_SERVER_RPC_WIRE_H_
#define HASRUN_SERVER_RPC_WIRE_H_

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hasrun/v1/types.pb.h"
#include "server/cache/blobs.h"

namespace hasrun {

template <typename Element>
using Repeated = google::protobuf::RepeatedPtrField<Element>;

// Every failure is InvalidArgument.
absl::Status Parse(const grpc::ByteBuffer& bytes,
                   google::protobuf::MessageLite& message);
absl::Status CheckCount(absl::string_view what, size_t count, size_t limit);
absl::StatusOr<std::vector<Hash>> ParseHashes(
    absl::string_view what, const Repeated<std::string>& hashes);
absl::StatusOr<std::vector<Digest>> ParseDigests(
    const Repeated<v1::Digest>& digests);
// The result points into `blobs`, and is not yet verified.
absl::StatusOr<std::vector<ClaimedBlob>> ParseBlobs(
    const Repeated<v1::Blob>& blobs);
absl::StatusOr<EntryKey::Role> ParseRole(v1::Key::Role role);
absl::StatusOr<EntryKey> ParseKey(const v1::Key& key);
// 0 means 100.
absl::StatusOr<size_t> ParsePageSize(uint32_t page_size);

grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message);
// Takes an encoded message without copying it.
grpc::ByteBuffer ToBuffer(std::string encoded);

// For encoding by hand where stored bytes pass through: what stands before the
// `size_bytes` of a bytes or message field.
void AppendFieldHeader(int field_number, size_t size_bytes, std::string& out);
// The size of such a field with its header, if its number is under 16.
size_t FieldBytes(size_t size_bytes);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_WIRE_H_
