#include "common/pacer.h"

#include <algorithm>

#include "common/limits.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

// A sender whose socket buffers some of what the link has yet to carry. Rates
// are in MiB/s, and a piece is 1 MiB that shrinks to 0.3.
class SimulatedStream {
 public:
  explicit SimulatedStream(Compression setting, Link link = Link::kPresumedFast)
      : pacer_(setting, link) {}

  // Returns the rate of plain bytes.
  double Send(int pieces, double link_rate) {
    constexpr double kCompressSeconds = 1.0 / 400;
    constexpr double kBufferMiB = 4;
    const double start = std::max(now_, drained_);
    for (int i = 0; i < pieces; ++i) {
      double size = 1;
      if (pacer_.ShouldCompress()) {
        size = 0.3;
        now_ += kCompressSeconds;
        pacer_.NoteCompressed(limits::kMiB, absl::Seconds(kCompressSeconds));
      }
      drained_ = std::max(drained_, now_) + size / link_rate;
      const double waited =
          std::max(size / 5000, drained_ - kBufferMiB / link_rate - now_);
      now_ += waited;
      pacer_.NoteSent(static_cast<size_t>(size * limits::kMiB),
                      absl::Seconds(waited));
    }
    return pieces / (drained_ - start);
  }

  Pacer& pacer() { return pacer_; }

 private:
  Pacer pacer_;
  double now_ = 0;
  double drained_ = 0;
};

TEST(PacerTest, CompressingNeverSlowsAnyLink) {
  for (double rate = 1; rate < 4000; rate *= 1.3) {
    EXPECT_GT(SimulatedStream(Compression::kAuto).Send(1000, rate),
              0.99 * rate);
  }
}

TEST(PacerTest, SlowLinkGainsMostOfWhatItCould) {
  for (const double rate : {1, 12, 50, 112}) {
    EXPECT_GT(SimulatedStream(Compression::kAuto).Send(1000, rate),
              0.85 * SimulatedStream(Compression::kAlways).Send(1000, rate))
        << rate;
  }
}

TEST(PacerTest, FollowsALinkThatChanges) {
  SimulatedStream stream(Compression::kAuto, Link::kPresumedSlow);
  EXPECT_GT(stream.Send(1000, 1000), 900);
  EXPECT_GT(stream.Send(1000, 20), 60);
  EXPECT_GT(stream.Send(4000, 1000), 900);
}

TEST(PacerTest, OneStallIsNoSlowLink) {
  SimulatedStream stream(Compression::kAuto);
  stream.Send(100, 1000);
  stream.pacer().NoteSent(limits::kMiB, absl::Seconds(1));
  EXPECT_FALSE(stream.pacer().ShouldCompress());
}

TEST(PacerTest, SettingAndLocalLinkOverrideWhatItSees) {
  EXPECT_NEAR(SimulatedStream(Compression::kNever).Send(100, 1), 1, 0.01);
  EXPECT_NEAR(SimulatedStream(Compression::kAuto, Link::kLocal).Send(100, 1), 1,
              0.01);
  EXPECT_LT(SimulatedStream(Compression::kAlways).Send(1000, 2000), 400);
}

}  // namespace
}  // namespace hasrun
