#include "common/pacer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::Duration kWindow = absl::Milliseconds(40);
constexpr int kMostPatience = 128;
// So many fast windows without compressing are no longer the buffers' doing.
constexpr int kConvincingWindows = 4;
// The receiver has to decompress, perhaps on the same cores.
constexpr double kMargin = 2;

}  // namespace

absl::StatusOr<Compression> ParseCompression(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "auto") return Compression::kAuto;
  if (word == "always") return Compression::kAlways;
  if (word == "never") return Compression::kNever;
  return InvalidArgument(Quote(text),
                         " is not a choice; write auto, always or never");
}

Pacer::Pacer(Compression setting, Link link)
    : adapts_(setting == Compression::kAuto && link != Link::kLocal),
      compressing_(adapts_ ? link == Link::kPresumedSlow
                           : setting == Compression::kAlways) {}

void Pacer::NoteCompressed(size_t plain_bytes, absl::Duration took) {
  window_.compressed_bytes += plain_bytes;
  window_.compressing += took;
}

void Pacer::NoteSent(size_t wire_bytes, absl::Duration waited) {
  window_.wire_bytes += wire_bytes;
  window_.waited += waited;
  if (adapts_ && window_.waited + window_.compressing >= kWindow) Judge();
}

void Pacer::Judge() {
  const Window window = std::exchange(window_, {});
  if (window.compressing > absl::ZeroDuration()) {
    compressed_bytes_per_second_ =
        static_cast<double>(window.compressed_bytes) /
        absl::ToDoubleSeconds(window.compressing);
  }
  const bool fast =
      kMargin * static_cast<double>(window.wire_bytes) >
      compressed_bytes_per_second_ * absl::ToDoubleSeconds(window.waited);
  const bool after_fast = std::exchange(last_was_fast_, fast);
  fast_windows_ = fast ? std::min(fast_windows_ + 1, kMostPatience) : 0;
  if (compressing_) {
    if (fast_windows_ < patience_) return;
    compressing_ = false;
    fast_windows_ = 0;
    patience_ = std::min(4 * patience_, kMostPatience);
  } else if (fast) {
    if (fast_windows_ >= kConvincingWindows) patience_ = kFirstPatience;
  } else {
    // One slow window after a fast one may be a mere stall.
    compressing_ = !after_fast;
  }
}

}  // namespace hasrun
