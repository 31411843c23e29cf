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

double TimeLookups(const RunningDaemon& daemon, const Batches& batches,
                   size_t in_flight) {
  google::protobuf::ArenaOptions options;
  options.start_block_size = options.max_block_size = 1 << 20;
  const auto ask_from = [&](size_t first) {
    v1::Cache::Stub stub(daemon.NewChannel());
    for (size_t i = first; i < batches.size(); i += in_flight) {
      google::protobuf::Arena arena(options);
      auto& request = *v1::LookupRequest::default_instance().New(&arena);
      auto& response = *v1::LookupResponse::default_instance().New(&arena);
      for (const Fingerprint& key : batches[i])
        request.add_fingerprints(key.bytes().data(), Hash::kSizeBytes);
      grpc::ClientContext context;
      Must(FromGrpc(stub.Lookup(&context, request, &response)));
      if (std::ranges::count(response.results(), true,
                             &v1::LookupResponse::Result::has_entry) !=
          kBatchKeys) {
        Must(absl::NotFoundError("an entry is missing"));
      }
    }
  };
  return Seconds([&] {
    std::vector<std::jthread> callers;
    callers.reserve(in_flight);
    for (size_t i = 0; i < in_flight; ++i) callers.emplace_back(ask_from, i);
  });
}

}  // namespace hasrun
