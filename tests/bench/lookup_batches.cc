#include "tests/bench/lookup_batches.h"

#include <thread>

namespace hasrun {

Batches RandomBatches(std::mt19937_64& random, uint64_t entries) {
  Batches batches(kBatchesPerRound);
  for (auto& batch : batches) {
    while (batch.size() < kBatchKeys)
      batch.push_back(FingerprintOf(random() % entries));
  }
  return batches;
}

double TimeCallers(size_t in_flight,
                   absl::FunctionRef<void(size_t caller, size_t batch)> ask) {
  return Seconds([&] {
    std::vector<std::jthread> callers(in_flight);
    for (size_t caller = 0; caller < in_flight; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        for (size_t i = caller; i < kBatchesPerRound; i += in_flight) {
          ask(caller, i);
        }
      });
    }
  });
}

double TimeLookups(const RunningDaemon& daemon, const Batches& batches,
                   size_t in_flight) {
  google::protobuf::ArenaOptions options;
  options.start_block_size = options.max_block_size = 1 << 20;
  std::vector<std::unique_ptr<v1::Cache::Stub>> stubs(in_flight);
  for (auto& stub : stubs) stub = v1::Cache::NewStub(daemon.NewChannel());
  return TimeCallers(in_flight, [&](size_t caller, size_t batch) {
    google::protobuf::Arena arena(options);
    auto& request = *v1::LookupRequest::default_instance().New(&arena);
    auto& response = *v1::LookupResponse::default_instance().New(&arena);
    for (const Fingerprint& key : batches[batch])
      request.add_fingerprints(key.bytes().data(), Hash::kSizeBytes);
    grpc::ClientContext context;
    Must(FromGrpc(stubs[caller]->Lookup(&context, request, &response)));
    if (std::ranges::count(response.results(), true,
                           &v1::LookupResponse::Result::has_entry) !=
        kBatchKeys) {
      Must(absl::NotFoundError("an entry is missing"));
    }
  });
}

}  // namespace hasrun
