// Puts one kind of load on any server of the Remote Execution API, and prints
// the figures as JSON.
#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "absl/synchronization/mutex.h"
#include "tests/bench/load/workloads.h"

int main(int argc, char** argv) {
  using namespace hasrun::load;  // NOLINT(google-build-using-namespace)
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::map<std::string, hasrun::Json (*)(const Target&)> workloads = {
      {"fill", Fill},
      {"fill-pages", FillPages},
      {"warm", Warm},
      {"actions", GetActions},
      {"trees", GetTreeActions},
      {"missing-hot", FindMissingHot},
      {"missing-random", FindMissingRandom},
      {"read", ReadSmall},
      {"write", WriteSmall},
      {"await-hit", AwaitHit},
      {"transfer", TransferRandom},
      {"transfer-zstd", TransferCsvWithZstd},
      {"steps", LookUpSteps}};
  Options options;
  std::string workload;
  CLI::App app("Puts load on a cache of the Remote Execution API.");
  app.add_option("address", options.address, "HOST:PORT")->required();
  app.add_option("workload", workload)
      ->required()
      ->check(CLI::IsMember(workloads));
  app.add_option("--trust", options.certificate_path,
                 "Use TLS, and trust this certificate");
  app.add_option("--secret", options.secret, "A bearer token")
      ->envname("HASRUN_LOAD_SECRET");
  app.add_option("--pid", options.pid, "The server's, to report its CPU time");
  app.add_option("--directory", options.directory,
                 "The server's, to time a transfer from the page cache too");
  app.add_option("--entries", options.entries, "How many to fill, or were")
      ->check(CLI::Range(10'000, 1'000'000'000));
  app.add_option("--transfer-bytes", options.transfer_bytes);
  app.add_option("--seconds", options.seconds);
  CLI11_PARSE(app, argc, argv);
  std::cout << workloads.at(workload)(Target(options)) << '\n';
  return 0;
}
