#include "tests/bench/measuring.h"

#include <algorithm>
#include <chrono>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "common/files.h"
#include "common/status.h"

namespace hasrun {

void Must(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::quick_exit(1);
}

double Seconds(absl::FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

double CpuSeconds(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  clock_getcpuclockid(pid, &clock);
  clock_gettime(clock, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(
      static_cast<size_t>(share * static_cast<double>(values.size() - 1)));
}

int RunBenchmark(absl::FunctionRef<Json(const std::string&)> run) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::string directory = "/var/tmp/hasrun-bench-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) Must(ERRNO_ERROR(directory));
  std::cout << run(directory).dump(2) << '\n';
  Must(RemoveRecursively(directory));
  return 0;
}

Fingerprint FingerprintOf(uint64_t number) {
  return Hash::Of(absl::StrCat(number));
}

}  // namespace hasrun
