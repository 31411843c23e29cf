#include "client/src/outside/helper_protocol.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "common/encoding.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::string_view kHelperHeader = "hasrun s3 helper 1\n";

absl::Status HelperEnded() {
  return FailedPrecondition("hasrun-s3 ended unexpectedly");
}

absl::StatusOr<std::string> ReceiveExactly(
    int socket, size_t count, absl::FunctionRef<absl::Status()> check) {
  constexpr int kPollMillis = 100;
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    RETURN_IF_ERROR(check());
    pollfd event = {socket, POLLIN, 0};
    if (poll(&event, 1, kPollMillis) <= 0) continue;
    const ssize_t got =
        TEMP_FAILURE_RETRY(read(socket, bytes.data() + filled, count - filled));
    if (got <= 0) return HelperEnded();
    filled += got;
  }
  return bytes;
}

auto TextsOf(auto& file) {
  return std::array{&file.object.address.bucket, &file.object.address.key,
                    &file.object.etag, &file.object.version_id, &file.path};
}

}  // namespace

absl::Status SendHelperMessage(int socket, const HelperMessage& message) {
  std::string body(kHelperHeader);
  body.push_back(static_cast<char>(message.type));
  AppendUint64(message.moved_bytes, body);
  AppendUint32(static_cast<uint32_t>(message.status.code()), body);
  AppendString(message.status.message(), body);
  AppendString(message.endpoint, body);
  for (const ObjectFile& file : message.files) {
    for (const std::string* text : TextsOf(file)) AppendString(*text, body);
    AppendUint64(file.object.size_bytes, body);
    AppendDigest(file.digest, body);
    AppendUint64(file.changed_nanos, body);
  }
  std::string framed;
  AppendUint64(body.size(), framed);
  framed += body;
  for (absl::string_view rest = framed; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(
        send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return HelperEnded();
    rest.remove_prefix(sent);
  }
  return absl::OkStatus();
}

absl::StatusOr<HelperMessage> ReceiveHelperMessage(
    int socket, absl::FunctionRef<absl::Status()> check) {
  ASSIGN_OR_RETURN(const std::string length,
                   ReceiveExactly(socket, sizeof(uint64_t), check));
  ASSIGN_OR_RETURN(
      const std::string body,
      ReceiveExactly(socket, Decoder(length).ReadUint64().value(), check));
  Decoder in(body);
  RETURN_IF_ERROR(Annotate(in.ExpectHeader(kHelperHeader),
                           "hasrun-s3 is of another version"));
  ASSIGN_OR_RETURN(const char type, in.ReadByte());
  HelperMessage message{static_cast<HelperMessage::Type>(type)};
  ASSIGN_OR_RETURN(message.moved_bytes, in.ReadUint64());
  ASSIGN_OR_RETURN(const uint32_t code, in.ReadUint32());
  ASSIGN_OR_RETURN(const absl::string_view error, in.ReadString());
  message.status = {static_cast<absl::StatusCode>(code), error};
  ASSIGN_OR_RETURN(const absl::string_view endpoint, in.ReadString());
  message.endpoint = std::string(endpoint);
  while (!in.done()) {
    ObjectFile& file = message.files.emplace_back();
    for (std::string* text : TextsOf(file)) {
      ASSIGN_OR_RETURN(const absl::string_view value, in.ReadString());
      *text = std::string(value);
    }
    ASSIGN_OR_RETURN(file.object.size_bytes, in.ReadUint64());
    ASSIGN_OR_RETURN(file.digest, in.ReadDigest());
    ASSIGN_OR_RETURN(const uint64_t changed_nanos, in.ReadUint64());
    file.changed_nanos = static_cast<int64_t>(changed_nanos);
  }
  return message;
}

}  // namespace hasrun
