#include "server/rpc/payload.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <string>

#include "common/status.h"

namespace hasrun {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;

bool TakeParts(io::CodedInputStream& in, Payload& payload) {
  int left = 0;
  if (!in.ReadVarintSizeAsInt(&left)) return false;
  payload.parts.clear();
  while (left > 0) {
    const void* start = nullptr;
    int count = 0;
    if (!in.GetDirectBufferPointer(&start, &count)) return false;
    count = std::min(count, left);
    payload.parts.emplace_back(static_cast<const char*>(start), count);
    if (!in.Skip(count)) return false;
    left -= count;
  }
  return true;
}

bool Split(grpc::ByteBuffer& bytes, DataFields fields, Payload& payload,
           std::string& rest) {
  grpc::ProtoBufferReader reader(&bytes);
  io::CodedInputStream in(&reader);
  io::StringOutputStream writer(&rest);
  io::CodedOutputStream out(&writer);
  while (const uint32_t tag = in.ReadTag()) {
    const int number = WireFormatLite::GetTagFieldNumber(tag);
    if (number != 0 && (number == fields.plain || number == fields.zstd) &&
        WireFormatLite::GetTagWireType(tag) ==
            WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      payload.zstd = number == fields.zstd;
      if (!TakeParts(in, payload)) return false;
    } else if (!WireFormatLite::SkipField(&in, tag, &out)) {
      return false;
    }
  }
  return in.ConsumedEntireMessage();
}

}  // namespace

absl::StatusOr<Payload> ParseAroundPayload(
    grpc::ByteBuffer& bytes, DataFields fields,
    google::protobuf::MessageLite& message) {
  Payload payload;
  std::string rest;
  if (bytes.Valid() && Split(bytes, fields, payload, rest) &&
      message.ParseFromString(rest)) {
    return payload;
  }
  return InvalidArgument("the request is not a ", message.GetTypeName());
}

}  // namespace hasrun
