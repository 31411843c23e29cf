// zstd, as client and daemon use it. docs/compression.md has the rules.
#ifndef HASRUN_COMMON_COMPRESSION_H_
#define HASRUN_COMMON_COMPRESSION_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace hasrun {

// Whether so much is saved that readers should bear the cost of decompressing.
inline bool Pays(size_t plain_bytes, size_t packed_bytes) {
  return packed_bytes <= plain_bytes - plain_bytes / 10;
}

// For one thread at a time. Takes no memory until it is used.
class Compressor {
 public:
  // Makes `frame` one zstd frame of `plain`, if that pays. On bytes that don't
  // compress it spends only a sample's time.
  bool Compress(absl::string_view plain, std::string& frame);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  bool CompressAll(absl::string_view plain, std::string& frame);

  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
};

// A zstd frame that holds `plain` as it is, for a reader who takes only zstd.
std::string UncompressedFrame(absl::string_view plain);

// Decodes a stream of zstd frames in bounded memory, whatever they hold. For
// one thread at a time. Takes no memory until it is used.
class Decompressor {
 public:
  // Takes bytes from the front of `input`, and returns how many it wrote to
  // `output`. Stops when the one is used up, the other is full or a frame ends;
  // after a full `output`, more may come without more input. InvalidArgument if
  // the input isn't zstd, or needs a window past the limit.
  absl::StatusOr<size_t> Decompress(absl::string_view& input,
                                    absl::Span<char> output);
  // Whether a frame has begun and not ended.
  bool in_frame() const { return in_frame_; }
  // Forgets such a frame.
  void Reset();

  // InvalidArgument unless `frames` are whole and hold just `size_bytes`.
  absl::StatusOr<std::string> DecompressAll(absl::string_view frames,
                                            size_t size_bytes);

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  bool in_frame_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_COMPRESSION_H_
