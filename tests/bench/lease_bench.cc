// What a lease costs through the client's transport, on the daemon that
// HASRUN_SERVER names. Takes that daemon's process id and a number of waiters.
#include <algorithm>
#include <iostream>
#include <latch>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "client/src/staging/session.h"
#include "client/src/transport/remote_lease.h"
#include "common/files.h"

namespace hasrun {
namespace {

double Median(absl::FunctionRef<void()> work) {
  std::vector<absl::Duration> times(2000);
  for (absl::Duration& time : times) {
    const absl::Time start = absl::Now();
    work();
    time = absl::Now() - start;
  }
  std::ranges::sort(times);
  return absl::ToDoubleSeconds(times[times.size() / 2]);
}

void Measure(const std::string& daemon_id, int waiters) {
  const std::unique_ptr<Session> session = Session::Open("").value();
  Connection& connection = session->connection();
  const Hash key = Hash::Of("step");
  const auto take = [&] {
    return AcquireLease(connection, key, {absl::InfiniteFuture()})
        .value()
        .lease;
  };
  const auto threads = [&] {
    return ListDirectory("/proc/" + daemon_id + "/task").value().size();
  };
  const double lookup =
      Median([&] { LookupEntries(connection, {key}, {}).value(); });
  const double lease = Median([&] { take()->End(Lease::Ending::kDone); });

  const std::unique_ptr<Lease> held = take();
  const size_t threads_alone = threads();
  std::latch waiting(waiters);
  std::vector<std::jthread> crowd(waiters);
  for (std::jthread& waiter : crowd) {
    waiter = std::jthread([&] {
      const LeaseWait wait{absl::InfiniteFuture(),
                           [&](const LeaseHolder&) { waiting.count_down(); }};
      if (AcquireLease(connection, key, wait).value().kind !=
          LeaseAnswer::Kind::kDone) {
        std::abort();
      }
    });
  }
  waiting.wait();
  const size_t threads_crowded = threads();
  held->End(Lease::Ending::kDone);
  crowd.clear();
  std::cout << "{\"lookup_seconds\": " << lookup
            << ", \"lease_seconds\": " << lease
            << ", \"threads_alone\": " << threads_alone
            << ", \"threads_crowded\": " << threads_crowded << "}\n";
}

}  // namespace
}  // namespace hasrun

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  hasrun::Measure(argv[1], std::stoi(argv[2]));
  return 0;
}
