#include <atomic>
#include <random>
#include <thread>

#include "hasrun/client.h"
#include "tests/bench/load/workloads.h"

namespace hasrun::load {

Json LookUpSteps(const Target& target) {
  constexpr size_t kThreads = 2;
  constexpr size_t kKeysPerThread = 500;
  const Options& options = target.options();
  Client client = Must(Client::Create({}));
  Must(client.Lookup(Fingerprint()));
  std::atomic<uint64_t> hits = 0;
  const auto look_up = [&] {
    std::mt19937_64 random{std::random_device()()};
    std::vector<Fingerprint> keys(kKeysPerThread);
    const absl::Time end = absl::Now() + absl::Seconds(options.seconds);
    while (absl::Now() < end) {
      for (auto& key : keys) key = FingerprintOf(random() % options.entries);
      for (const std::optional<Entry>& entry : Must(client.Lookup(keys))) {
        Require(entry && entry->outputs.size() == 3, "a hit");
      }
      hits += keys.size();
    }
  };
  return target.Measure([&] {
    std::vector<std::jthread> threads;
    while (threads.size() < kThreads) threads.emplace_back(look_up);
    threads.clear();
    return hits.load();
  });
}

}  // namespace hasrun::load
