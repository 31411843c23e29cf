#ifndef HASRUN_SERVER_METRICS_CALL_METRICS_H_
#define HASRUN_SERVER_METRICS_CALL_METRICS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/metrics/scrape.h"

namespace hasrun {

// Counts calls by method, status and latency. Thread-safe, with no lock:
// prometheus-cpp's own histogram takes one for each observation.
class CallMetrics {
 public:
  // `method` must be a literal. Costs two atomic additions.
  void Record(absl::string_view method, absl::StatusCode code,
              absl::Duration latency);
  void Read(Scrape& scrape) const;

 private:
  static constexpr std::array kBoundsSeconds = {
      50e-6,
      100e-6,
      250e-6,
      500e-6,
      1e-3,
      2.5e-3,
      5e-3,
      10e-3,
      25e-3,
      50e-3,
      0.1,
      0.25,
      1.0,
      5.0,
      30.0,
      300.0,
      std::numeric_limits<double>::infinity()};
  static constexpr size_t kCodes = 17;
  // Several times as many as there are.
  static constexpr size_t kMethods = 128;

  struct Method {
    std::atomic<const char*> name;
    std::atomic<uint64_t> total_nanos;
    std::array<std::array<std::atomic<uint64_t>, kBoundsSeconds.size()>, kCodes>
        calls;
  };

  // Each is claimed by the first call of a method.
  std::array<Method, kMethods> methods_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_METRICS_CALL_METRICS_H_
