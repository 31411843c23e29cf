#include "client/agent/frame.h"

#include <endian.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "client/src/base/process.h"
#include "common/status.h"

namespace hasrun::agent {
namespace {

using Sizes = std::array<uint32_t, 2>;

// Returns how much it read: less than `count` only at the end of the stream.
absl::StatusOr<size_t> ReadFully(int fd, char* buffer, size_t count) {
  size_t done = 0;
  while (done < count) {
    const ssize_t got = read(fd, buffer + done, count - done);
    if (got == 0) break;
    if (got > 0) {
      done += got;
    } else if (errno == EAGAIN) {
      pollfd readable = {fd, POLLIN, 0};
      poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      return ERRNO_ERROR("reading a request");
    }
  }
  return done;
}

absl::Status CutShort() {
  return InvalidArgument("the input ended in the middle of a frame");
}

}  // namespace

absl::StatusOr<std::optional<Frame>> ReadFrame(int fd) {
  Sizes sizes;
  ASSIGN_OR_RETURN(
      const size_t count,
      ReadFully(fd, reinterpret_cast<char*>(sizes.data()), sizeof sizes));
  if (count == 0) return std::nullopt;
  if (count < sizeof sizes) return CutShort();
  const size_t header_bytes = be32toh(sizes[0]);
  const size_t data_bytes = be32toh(sizes[1]);
  if (header_bytes > kHeaderBytes || data_bytes > kDataBytes) {
    return InvalidArgument(
        "a frame claims ", header_bytes, " bytes of header and ", data_bytes,
        " of data, and the limits are ", kHeaderBytes, " and ", kDataBytes,
        "; each frame starts with those two sizes, as 32-bit big-endian "
        "numbers");
  }
  Frame frame{std::string(header_bytes, '\0'), std::string(data_bytes, '\0')};
  for (std::string* part : {&frame.header, &frame.data}) {
    ASSIGN_OR_RETURN(const size_t got,
                     ReadFully(fd, part->data(), part->size()));
    if (got < part->size()) return CutShort();
  }
  return frame;
}

absl::Status WriteFrame(int fd, const Frame& frame) {
  const Sizes sizes = {htobe32(frame.header.size()),
                       htobe32(frame.data.size())};
  const absl::string_view prefix(reinterpret_cast<const char*>(sizes.data()),
                                 sizeof sizes);
  // In one write, a small reply wakes its reader once.
  const absl::string_view data = frame.data;
  const absl::string_view start = data.substr(0, 64 * limits::kKiB);
  RETURN_IF_ERROR(WriteToCaller(fd, absl::StrCat(prefix, frame.header, start)));
  return WriteToCaller(fd, data.substr(start.size()));
}

}  // namespace hasrun::agent
