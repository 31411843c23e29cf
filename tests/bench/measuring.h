// What all benchmarks share. It links with the client as with the server.
#ifndef HASRUN_TESTS_BENCH_MEASURING_H_
#define HASRUN_TESTS_BENCH_MEASURING_H_

#include <sys/types.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hasrun/digest.h"

namespace hasrun {

using Json = nlohmann::ordered_json;

// Ends the benchmark on a failure.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

double Seconds(absl::FunctionRef<void()> work);
double CpuSeconds(pid_t pid);
// `share` is from 0 to 1.
double Quantile(std::vector<double> values, double share);

// Prints what `run` returns. It gets a directory on a real disk, which is
// removed afterwards.
int RunBenchmark(absl::FunctionRef<Json(const std::string&)> run);

// Of the entry with that number in a filled store.
Fingerprint FingerprintOf(uint64_t number);

}  // namespace hasrun

#endif  // HASRUN_TESTS_BENCH_MEASURING_H_
