// A round of batched lookups through a daemon.
#ifndef HASRUN_TESTS_BENCH_LOOKUP_BATCHES_H_
#define HASRUN_TESTS_BENCH_LOOKUP_BATCHES_H_

#include <random>
#include <vector>

#include "tests/bench/running_daemon.h"

namespace hasrun {

inline constexpr size_t kBatchKeys = 1000;
inline constexpr size_t kBatchesPerRound = 200;

using Batches = std::vector<std::vector<Fingerprint>>;

Batches RandomBatches(std::mt19937_64& random, uint64_t entries);

// In seconds. Each of `in_flight` callers asks for its share of the batches.
double TimeCallers(size_t in_flight,
                   absl::FunctionRef<void(size_t caller, size_t batch)> ask);

// In seconds. The client parses every answer.
double TimeLookups(const RunningDaemon& daemon, const Batches& batches,
                   size_t in_flight);

}  // namespace hasrun

#endif  // HASRUN_TESTS_BENCH_LOOKUP_BATCHES_H_
