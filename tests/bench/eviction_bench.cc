// How much recomputing each eviction policy leaves on synthetic traces, and
// what eviction does to the latency of lookups.
#include <random>
#include <set>
#include <thread>

#include "common/files.h"
#include "hasrun/recipe.h"
#include "hasrun/v1/admin.grpc.pb.h"
#include "proto/convert.h"
#include "server/cache/policy.h"
#include "tests/bench/running_daemon.h"

namespace hasrun {
namespace {

struct Result {
  absl::Duration cost;
  uint64_t size_bytes = 0;
};

// One request a second.
struct Trace {
  std::vector<Result> results;
  std::vector<uint32_t> requests;
};

// Zipf 0.9 over 10,000 ranks. After every `drift` requests a new result takes
// the first rank, and all others move down by one. Costs and sizes are
// log-normal.
Trace MakeTrace(uint64_t seed, uint32_t drift, double sigma) {
  constexpr uint32_t kRanks = 10'000;
  constexpr uint32_t kRequests = 300'000;
  std::mt19937_64 random(seed);
  std::vector<double> weights;
  weights.reserve(kRanks);
  for (uint32_t rank = 1; rank <= kRanks; ++rank)
    weights.push_back(std::pow(rank, -0.9));
  std::discrete_distribution<uint32_t> zipf(weights.begin(), weights.end());
  std::normal_distribution<double> normal;
  Trace trace;
  while (trace.results.size() < kRanks + kRequests / drift) {
    trace.results.push_back(
        {absl::Seconds(60 * std::exp(sigma * normal(random))),
         static_cast<uint64_t>(1e7 * std::exp(sigma * normal(random)))});
  }
  for (uint32_t i = 0; i < kRequests; ++i) {
    trace.requests.push_back(kRanks - 1 + i / drift - zipf(random));
  }
  return trace;
}

// Replays a trace with room for a tenth of its bytes, with the daemon's own
// ranking and water marks. Returns the hours spent on runs that weren't firsts.
double RecomputeHours(const Trace& trace, EvictionPolicy policy) {
  uint64_t capacity = 0;
  for (const uint32_t number :
       std::set(trace.requests.begin(), trace.requests.end())) {
    capacity += trace.results[number].size_bytes / 10;
  }
  std::map<uint32_t, EntryStats> stored;
  std::set<uint32_t> ever_run;
  uint64_t used = 0;
  absl::Duration recomputed;
  absl::Time now;
  for (const uint32_t number : trace.requests) {
    now += absl::Seconds(1);
    if (const auto hit = stored.find(number); hit != stored.end()) {
      ++hit->second.hits;
      hit->second.last_used = now;
      continue;
    }
    const Result& result = trace.results[number];
    if (!ever_run.insert(number).second) recomputed += result.cost;
    stored[number] = {now, result.cost, result.size_bytes, now};
    used += result.size_bytes;
    if (used <= PartOf(capacity, kHighWater)) continue;
    std::vector<std::pair<double, uint32_t>> ranked;
    ranked.reserve(stored.size());
    for (const auto& [other, stats] : stored)
      ranked.emplace_back(Worth(policy, stats, now), other);
    std::ranges::sort(ranked);
    for (auto next = ranked.begin(); used > PartOf(capacity, kLowWater);
         ++next) {
      used -= stored.extract(next->second).mapped().size_bytes;
    }
  }
  return absl::ToDoubleHours(recomputed);
}

// The default policy's recompute time over LRU's, for slow to fast drift.
Json ComparePolicies(double sigma) {
  Json ratios;
  for (const uint32_t drift : {1000, 100, 30}) {
    double cost = 0;
    double lru = 0;
    for (const uint64_t seed : {11, 12, 13}) {
      const Trace trace = MakeTrace(seed, drift, sigma);
      cost += RecomputeHours(trace, EvictionPolicy::kCost);
      lru += RecomputeHours(trace, EvictionPolicy::kLru);
    }
    ratios[absl::StrCat("drift_every_", drift)] = cost / lru;
  }
  return ratios;
}

constexpr uint64_t kEntries = 100'000;

// A lookup every millisecond or so, for some seconds.
double LookupP99Millis(const RunningDaemon& daemon) {
  v1::Cache::Stub stub(daemon.NewChannel());
  std::vector<double> millis;
  for (uint64_t i = 0; i < 4000; ++i) {
    v1::LookupRequest request;
    request.add_fingerprints(std::string(FingerprintOf(i * 23).bytes()));
    v1::LookupResponse response;
    grpc::ClientContext context;
    millis.push_back(1e3 * Seconds([&] {
                       Must(
                           FromGrpc(stub.Lookup(&context, request, &response)));
                     }));
    absl::SleepFor(absl::Milliseconds(1));
  }
  return Quantile(millis, 0.99);
}

void PublishMebibyte(const RunningDaemon& daemon) {
  v1::PublishRequest request;
  const std::string name = RandomBytes(16);
  for (const std::string& bytes : {Recipe().Add("step", "", name).Encode(),
                                   name + std::string(1 << 20, 'x')}) {
    v1::Blob& blob = *request.add_blobs();
    ToProto(Digest::Of(bytes), blob.mutable_digest());
    blob.set_data(bytes);
  }
  *request.mutable_entry()->mutable_recipe() = request.blobs(0).digest();
  *request.mutable_entry()->mutable_standard_output() =
      request.blobs(1).digest();
  daemon.Call(&v1::Cache::Stub::Publish, request);
}

// While 20 MiB a second are published.
double LookupP99MillisUnderWrites(const RunningDaemon& daemon) {
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      absl::SleepFor(absl::Milliseconds(50) -
                     absl::Seconds(Seconds([&] { PublishMebibyte(daemon); })));
    }
  });
  return LookupP99Millis(daemon);
}

Json CompareLatency(const std::string& scratch) {
  FillStore(scratch + "/store", kEntries);
  const RunningDaemon daemon(scratch + "/store", {"--max-size", "256M"});
  LookupP99Millis(daemon);
  const double idle = LookupP99Millis(daemon);
  const double writing = LookupP99MillisUnderWrites(daemon);
  for (int i = 0; i < 256; ++i) PublishMebibyte(daemon);
  const double evicting = LookupP99MillisUnderWrites(daemon);
  return {
      {"entries",
       daemon.Call(&v1::Admin::Stub::GetNamespace, v1::GetNamespaceRequest())
           .entries()},
      {"idle_ms", idle},
      {"writing_ms", writing},
      {"writing_and_evicting_ms", evicting},
      {"ratio", evicting / idle}};
}

Json Run(const std::string& scratch) {
  return {
      {"lookup_p99", CompareLatency(scratch)},
      {"recompute_over_lru", ComparePolicies(2)},
      {"recompute_over_lru_with_equal_costs_and_sizes", ComparePolicies(0)}};
}

}  // namespace
}  // namespace hasrun

int main() { return hasrun::RunBenchmark(hasrun::Run); }
