// When a stream has time to compress.
#ifndef HASRUN_COMMON_PACER_H_
#define HASRUN_COMMON_PACER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace hasrun {

// The setting, of a client or a daemon.
enum class Compression {
  // Where that costs a transfer no time.
  kAuto,
  // Wherever it saves bytes.
  kAlways,
  kNever,
};

// InvalidArgument, with the choices, unless `text` is one of them.
absl::StatusOr<Compression> ParseCompression(absl::string_view text);

// What is known of a stream's link before it starts.
enum class Link {
  // A Unix socket, where compressing can only lose.
  kLocal,
  kPresumedFast,
  kPresumedSlow,
};

// Says to compress while the link is much slower than the compressor. A stream
// that compresses may no longer fill its link, and so can't tell how fast that
// is: it then tries without now and again, and ever more rarely. For one thread
// at a time.
class Pacer {
 public:
  Pacer(Compression setting, Link link);

  bool ShouldCompress() const { return compressing_; }
  void NoteCompressed(size_t plain_bytes, absl::Duration took);
  // `waited` is the time that the stream could do nothing else.
  void NoteSent(size_t wire_bytes, absl::Duration waited);

 private:
  static constexpr int kFirstPatience = 2;

  // Each verdict is on such a stretch of the stream.
  struct Window {
    uint64_t wire_bytes = 0;
    absl::Duration waited;
    uint64_t compressed_bytes = 0;
    absl::Duration compressing;
  };

  void Judge();

  const bool adapts_;
  bool compressing_;
  Window window_;
  // Until it has been measured, about what one core does.
  double compressed_bytes_per_second_ = 300e6;
  // In a row.
  int fast_windows_ = 0;
  // How many of those end compressing.
  int patience_ = kFirstPatience;
  bool last_was_fast_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_PACER_H_
