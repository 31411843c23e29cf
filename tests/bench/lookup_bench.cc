// Lookups among many entries through the daemon, beside bare RocksDB on the
// same files and keys. Takes the number of entries; a million by default.
#include <random>

#include "server/index/instance.h"
#include "tests/bench/lookup_batches.h"

namespace hasrun {
namespace {

// The two take turns, so that other load hits both alike. The first rounds warm
// the caches.
constexpr int kWarmRounds = 2;
constexpr int kRounds = 5;

// On one thread.
double TimeMultiGet(const RocksInstance& rocks, const Batches& batches) {
  double seconds = 0;
  for (const auto& batch : batches) {
    std::vector<std::string> keys;
    keys.reserve(batch.size());
    for (const Fingerprint& key : batch)
      keys.push_back(Pack(EntryId{"default", key}));
    const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
    std::vector<rocksdb::PinnableSlice> values(kBatchKeys);
    std::vector<rocksdb::Status> statuses(kBatchKeys);
    seconds += Seconds([&] {
      rocks.db().MultiGet({}, rocks.handle(Family::kEntries), kBatchKeys,
                          slices.data(), values.data(), statuses.data());
      values.clear();
    });
    for (const rocksdb::Status& status : statuses) Must(FromRocks(status));
  }
  return seconds;
}

// Connecting included, each after `pause` without a call.
std::vector<double> TimeSingleLookups(const RunningDaemon& daemon, int count,
                                      absl::Duration pause) {
  std::vector<double> millis;
  for (int i = 0; i < count; ++i) {
    absl::SleepFor(pause);
    v1::LookupRequest request;
    request.add_fingerprints(std::string(FingerprintOf(i).bytes()));
    v1::LookupResponse response;
    grpc::ClientContext context;
    v1::Cache::Stub stub(daemon.NewChannel());
    millis.push_back(1e3 * Seconds([&] {
                       Must(
                           FromGrpc(stub.Lookup(&context, request, &response)));
                     }));
  }
  return millis;
}

Json Run(const std::string& scratch, uint64_t entries) {
  const std::string directory = scratch + "/store";
  FillStore(directory, entries);
  Must(Must(OpenRocksIndex(directory + "/index"))->CopyTo(scratch + "/copy"));
  const auto rocks = Must(RocksInstance::Open(scratch + "/copy", {}));
  const RunningDaemon daemon(directory);
  const uint64_t ready_memory_bytes = daemon.PeakMemoryBytes();

  std::mt19937_64 random(entries);
  std::vector<double> bare;
  std::vector<double> serial;
  std::vector<double> overlapped;
  std::vector<double> cpu;
  for (int round = -kWarmRounds; round < kRounds; ++round) {
    if (round == 0) bare = serial = overlapped = cpu = {};
    for (const size_t in_flight : {1, 2}) {
      const Batches batches = RandomBatches(random, entries);
      bare.push_back(TimeMultiGet(*rocks, batches));
      const double cpu_before = daemon.CpuSeconds();
      (in_flight == 1 ? serial : overlapped)
          .push_back(TimeLookups(daemon, batches, in_flight));
      cpu.push_back(daemon.CpuSeconds() - cpu_before);
    }
  }
  const auto rate = [](const std::vector<double>& seconds) {
    return kBatchKeys * kBatchesPerRound / Quantile(seconds, 0.5);
  };
  return {{"entries", entries},
          {"bare_keys_per_second", rate(bare)},
          {"keys_per_second", rate(overlapped)},
          {"ratio", rate(overlapped) / rate(bare)},
          {"ratio_with_one_call_in_flight", rate(serial) / rate(bare)},
          {"ratio_per_server_cpu_second", rate(cpu) / rate(bare)},
          {"fresh_connection_median_ms",
           Quantile(TimeSingleLookups(daemon, 200, {}), 0.5)},
          {"after_idling_worst_ms",
           Quantile(TimeSingleLookups(daemon, 3, absl::Milliseconds(1040)), 1)},
          {"start_seconds", daemon.start_seconds()},
          {"ready_memory_bytes", ready_memory_bytes},
          {"peak_memory_bytes", daemon.PeakMemoryBytes()}};
}

}  // namespace
}  // namespace hasrun

int main(int argc, char** argv) {
  const uint64_t entries =
      argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1'000'000;
  return hasrun::RunBenchmark([&](const std::string& scratch) {
    return hasrun::Run(scratch, entries);
  });
}
