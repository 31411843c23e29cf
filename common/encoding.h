// The primitives of hasrun's binary formats: big-endian integers and
// length-prefixed strings.
#ifndef HASRUN_COMMON_ENCODING_H_
#define HASRUN_COMMON_ENCODING_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

void AppendUint32(uint32_t value, std::string& out);
void AppendUint64(uint64_t value, std::string& out);
// A 32-bit length, then the bytes.
void AppendString(absl::string_view bytes, std::string& out);
// The hash, then a 64-bit size.
void AppendDigest(const Digest& digest, std::string& out);

// Reads what the functions above write. Every failure is InvalidArgument.
class Decoder {
 public:
  // `bytes` must outlive the decoder and the views that it returns.
  explicit Decoder(absl::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  // Consumes the line that names a format and its version.
  absl::Status ExpectHeader(absl::string_view header);
  absl::StatusOr<absl::string_view> ReadBytes(size_t count);
  absl::StatusOr<char> ReadByte();
  absl::StatusOr<uint32_t> ReadUint32();
  absl::StatusOr<uint64_t> ReadUint64();
  absl::StatusOr<absl::string_view> ReadString();
  absl::StatusOr<Digest> ReadDigest();

 private:
  absl::string_view rest_;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_ENCODING_H_
