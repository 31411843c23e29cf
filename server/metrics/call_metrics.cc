#include "server/metrics/call_metrics.h"

#include <algorithm>
#include <utility>

namespace hasrun {

void CallMetrics::Record(absl::string_view method, absl::StatusCode code,
                         absl::Duration latency) {
  // The wall clock may have been set back.
  latency = std::max(latency, absl::ZeroDuration());
  const size_t bucket =
      std::ranges::lower_bound(kBoundsSeconds, absl::ToDoubleSeconds(latency)) -
      kBoundsSeconds.begin();
  for (Method& slot : methods_) {
    const char* name = slot.name;
    if (name == nullptr &&
        slot.name.compare_exchange_strong(name, method.data())) {
      name = method.data();
    }
    if (method != name) continue;
    ++slot.calls[static_cast<size_t>(code) % kCodes][bucket];
    slot.total_nanos += absl::ToInt64Nanoseconds(latency);
    return;
  }
}

void CallMetrics::Read(Scrape& scrape) const {
  for (const Method& method : methods_) {
    const char* name = method.name;
    if (name == nullptr) return;
    std::array<uint64_t, kBoundsSeconds.size()> by_latency{};
    for (size_t code = 0; code < kCodes; ++code) {
      uint64_t calls = 0;
      for (size_t bucket = 0; bucket < by_latency.size(); ++bucket) {
        const uint64_t count = method.calls[code][bucket];
        by_latency[bucket] += count;
        calls += count;
      }
      if (calls == 0) continue;
      scrape.Counter("calls_total", "gRPC calls that have ended.", calls,
                     {{"method", name},
                      {"code", absl::StatusCodeToString(
                                   static_cast<absl::StatusCode>(code))}});
    }
    prometheus::ClientMetric::Histogram histogram;
    histogram.sample_sum = static_cast<double>(method.total_nanos) / 1e9;
    for (size_t bucket = 0; bucket < by_latency.size(); ++bucket) {
      histogram.sample_count += by_latency[bucket];
      histogram.bucket.push_back(
          {histogram.sample_count, kBoundsSeconds[bucket]});
    }
    scrape.Histogram("call_duration_seconds", "How long gRPC calls took.",
                     std::move(histogram), {{"method", name}});
  }
}

}  // namespace hasrun
