#ifndef HASRUN_CLIENT_SRC_TRANSPORT_LINK_GAUGE_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_LINK_GAUGE_H_

#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "common/limits.h"

namespace hasrun {

// What whole calls have shown of one direction of a connection, for transfers
// too short to find out by themselves. A call's time includes the server's, so
// one fast call proves the link fast, and only a wide margin suggests it slow.
// Thread-safe.
class LinkGauge {
 public:
  void NoteCall(uint64_t wire_bytes, absl::Duration took) {
    // At this rate, compressing in vain would add a few percent.
    constexpr double kSlowBytesPerSecond = 15e6;
    constexpr uint64_t kTellingBytes = 256 * limits::kKiB;
    if (wire_bytes < kTellingBytes) return;
    const bool slow = static_cast<double>(wire_bytes) <
                      kSlowBytesPerSecond * absl::ToDoubleSeconds(took);
    (slow ? seen_slow_ : seen_fast_) = true;
  }

  bool slow() const { return seen_slow_ && !seen_fast_; }

 private:
  std::atomic<bool> seen_slow_ = false;
  std::atomic<bool> seen_fast_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_LINK_GAUGE_H_
