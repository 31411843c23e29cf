#include "common/compression.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstdint>

#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr int kLevel = 1;
// The least that RFC 8878 asks of a decoder, and enough for levels up to 19.
constexpr int kWindowLog = 23;

// Taken from all over, since a header or an index says little about the rest.
constexpr size_t kSampleParts = 4;
constexpr size_t kSamplePartBytes = 4 * limits::kKiB;

}  // namespace

void Compressor::Free::operator()(ZSTD_CCtx* context) const {
  ZSTD_freeCCtx(context);
}

bool Compressor::CompressAll(absl::string_view plain, std::string& frame) {
  if (!context_) context_.reset(ZSTD_createCCtx());
  if (!context_) return false;
  frame.resize(plain.size());
  const size_t size_bytes =
      ZSTD_compressCCtx(context_.get(), frame.data(), frame.size(),
                        plain.data(), plain.size(), kLevel);
  if (ZSTD_isError(size_bytes) || !Pays(plain.size(), size_bytes)) return false;
  frame.resize(size_bytes);
  return true;
}

bool Compressor::Compress(absl::string_view plain, std::string& frame) {
  if (plain.size() > 4 * kSampleParts * kSamplePartBytes) {
    const size_t stride = plain.size() / kSampleParts;
    std::string sample;
    for (size_t part = 0; part < kSampleParts; ++part) {
      sample.append(plain.data() + part * stride + stride / 2,
                    kSamplePartBytes);
    }
    if (!CompressAll(sample, frame)) return false;
  }
  return CompressAll(plain, frame);
}

std::string UncompressedFrame(absl::string_view plain) {
  constexpr size_t kBlockHeaderBytes = 3;
  // The magic number, no optional fields, and a window of one block.
  std::string frame("\x28\xb5\x2f\xfd\x00\x38", 6);
  frame.reserve(frame.size() + plain.size() +
                kBlockHeaderBytes * (plain.size() / ZSTD_BLOCKSIZE_MAX + 1));
  do {
    const size_t count = std::min<size_t>(plain.size(), ZSTD_BLOCKSIZE_MAX);
    const size_t header = count << 3 | (count == plain.size() ? 1 : 0);
    for (size_t i = 0; i < kBlockHeaderBytes; ++i) {
      frame.push_back(static_cast<char>(header >> (8 * i)));
    }
    frame.append(plain.data(), count);
    plain.remove_prefix(count);
  } while (!plain.empty());
  return frame;
}

void Decompressor::Free::operator()(ZSTD_DCtx* context) const {
  ZSTD_freeDCtx(context);
}

absl::StatusOr<size_t> Decompressor::Decompress(absl::string_view& input,
                                                absl::Span<char> output) {
  if (input.empty() && !in_frame_) return 0;
  if (!context_) {
    context_.reset(ZSTD_createDCtx());
    if (!context_) return absl::ResourceExhaustedError("out of memory");
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kWindowLog);
  }
  ZSTD_inBuffer in{input.data(), input.size(), 0};
  ZSTD_outBuffer out{output.data(), output.size(), 0};
  const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
  if (ZSTD_isError(result)) {
    Reset();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
      return InvalidArgument(
          "a zstd frame needs a window past the limit of 8 MiB; compress at "
          "level 19 or less, without long-distance matching");
    }
    return InvalidArgument("the zstd data is malformed: ",
                           ZSTD_getErrorName(result));
  }
  input.remove_prefix(in.pos);
  in_frame_ = result != 0;
  return out.pos;
}

void Decompressor::Reset() {
  if (context_) ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
  in_frame_ = false;
}

absl::StatusOr<std::string> Decompressor::DecompressAll(
    absl::string_view frames, size_t size_bytes) {
  Reset();
  // One byte more shows an excess.
  std::string plain(size_bytes + 1, '\0');
  size_t filled = 0;
  while (!frames.empty() && filled <= size_bytes) {
    ASSIGN_OR_RETURN(const size_t count,
                     Decompress(frames, absl::MakeSpan(plain).subspan(filled)));
    filled += count;
  }
  if (filled > size_bytes) {
    return InvalidArgument("the zstd data holds more than ", size_bytes,
                           " bytes");
  }
  if (in_frame_) return InvalidArgument("the zstd data ends within a frame");
  if (filled < size_bytes) {
    return InvalidArgument("the zstd data holds ", filled, " bytes, not ",
                           size_bytes);
  }
  plain.pop_back();
  return plain;
}

}  // namespace hasrun
