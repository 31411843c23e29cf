// A daemon on PostgreSQL: what its tables take, and batched lookups beside the
// same statement sent straight to the database. Takes the URLs of an empty
// database and an empty bucket, and the number of entries.
#include <grpcpp/generic/generic_stub.h>

#include <iostream>
#include <random>
#include <thread>

#include "server/index/postgres/postgres_index.h"
#include "server/index/postgres/reader.h"
#include "tests/bench/lookup_batches.h"

namespace hasrun {
namespace {

using postgres::Connection;

constexpr size_t kInFlight = 4;
constexpr int kRounds = 7;
constexpr uint64_t kWriters = 8;

std::unique_ptr<Connection> Connect(const std::string& url) {
  return Must(Connection::Open(url, [] { return false; }));
}

// A step as `hasrun run` stores it: a recipe in the index, three outputs in the
// bucket, a key for each of those and for three inputs, and eight for explain.
void Publish(Index& index, uint64_t number) {
  const std::string recipe = absl::StrCat(number, std::string(500, 'r'));
  NewEntry entry{.fingerprint = Hash::Of(recipe),
                 .encoded = EncodedEntry(number, absl::Now()),
                 .created = absl::Now(),
                 .blobs = {Digest::Of(recipe)}};
  std::vector<NewBlob> blobs = {{entry.blobs[0], recipe}};
  for (int i = 0; i < 14; ++i) {
    const Digest digest = Digest::Of(absl::StrCat(number, " ", i));
    entry.keys.push_back({EntryKey::Role::kMade, digest.hash()});
    if (i >= 3) continue;
    entry.blobs.push_back(digest);
    blobs.push_back({digest, "", number});
  }
  Must(index.AddBlobs("sizing", blobs, {}, Durability::kSynced));
  Must(index.AddEntry({"sizing", {"sizing"}}, entry));
}

Json MeasureTables(const std::string& url, uint64_t count) {
  const auto index = Must(OpenPostgresIndex({url}));
  const double seconds = Seconds([&] {
    std::vector<std::jthread> writers(kWriters);
    for (uint64_t first = 0; first < kWriters; ++first) {
      writers[first] = std::jthread([&, first] {
        for (uint64_t i = first; i < count; i += kWriters) Publish(*index, i);
      });
    }
  });
  const postgres::Rows rows = Must(Connect(url)->Run(R"(
      SELECT relname::text::bytea, pg_total_relation_size(oid) FROM pg_class
      WHERE relnamespace = 'hasrun'::regnamespace AND relkind = 'r')"));
  Json tables;
  for (int row = 0; row < rows.size(); ++row) {
    std::string name;
    uint64_t bytes = 0;
    Must(rows.Read(row, name, bytes));
    tables[name] = bytes / count;
  }
  return {{"publishes_per_second", static_cast<double>(count) / seconds},
          {"estimate_per_result", Must(index->DiskBytes()) / count},
          {"tables_per_result", tables}};
}

// Only the rows that a hit touches. All have the same text.
void Fill(Connection& connection, uint64_t count) {
  Must(connection.Run(
      R"(
      WITH ids AS (
        SELECT $1::bytea || sha256(number::text::bytea) AS id
        FROM generate_series(0, $2::bigint - 1) AS number
      ), states AS (INSERT INTO entry_states (id, stored) SELECT id, true FROM ids)
      INSERT INTO entries SELECT 0, 1000000, id, $3 FROM ids)",
      postgres::Bind(postgres::KeyPrefix("default", KeySpace::kRecipe), count,
                     EncodedEntry(0, absl::Now()))));
  Must(connection.RunScript("VACUUM ANALYZE"));
}

// In both of these the keys are encoded beforehand, and the answers are only
// measured, since the client shares its cores with what it times.
double TimeStatements(absl::Span<const std::unique_ptr<Connection>> connections,
                      const Batches& batches) {
  const auto id_of = [](const Hash& key) { return EntryId{"default", key}; };
  std::vector<postgres::Parameters> requests;
  requests.reserve(batches.size());
  for (const auto& batch : batches) {
    requests.push_back(postgres::Bind(postgres::Column(batch, id_of),
                                      postgres::kBatchedEntryBytes));
  }
  return TimeCallers(kInFlight, [&](size_t caller, size_t batch) {
    const postgres::Rows rows =
        Must(connections[caller]->Run(postgres::kReadEntries, requests[batch]));
    if (rows.size() == 0) Must(absl::NotFoundError("the entries are missing"));
  });
}

double TimeCalls(const RunningDaemon& daemon, const Batches& batches) {
  std::vector<grpc::Slice> requests;
  requests.reserve(batches.size());
  for (const auto& batch : batches) {
    v1::LookupRequest request;
    for (const Fingerprint& key : batch) {
      request.add_fingerprints(std::string(key.bytes()));
    }
    requests.emplace_back(request.SerializeAsString());
  }
  const size_t least_bytes = kBatchKeys * EncodedEntry(0, absl::Now()).size();
  grpc::GenericStub stub(daemon.NewChannel());
  std::array<grpc::CompletionQueue, kInFlight> queues;
  return TimeCallers(kInFlight, [&](size_t caller, size_t batch) {
    grpc::ClientContext context;
    grpc::ByteBuffer answer;
    grpc::Status status;
    const auto call =
        stub.PrepareUnaryCall(&context, "/hasrun.v1.Cache/Lookup",
                              {&requests[batch], 1}, &queues[caller]);
    call->StartCall();
    call->Finish(&answer, &status, &context);
    void* tag = nullptr;
    bool ok = false;
    if (queues[caller].Next(&tag, &ok)) Must(FromGrpc(status));
    if (answer.Length() < least_bytes) {
      Must(absl::NotFoundError("an entry is missing"));
    }
  });
}

Json Run(const std::string& scratch, const std::string& url,
         const std::string& bucket, uint64_t entries) {
  Json figures = MeasureTables(url, entries / 50);
  std::vector<std::unique_ptr<Connection>> connections(kInFlight);
  for (auto& connection : connections) connection = Connect(url);
  Fill(*connections[0], entries);
  // The blobs that were measured exist only as rows.
  Must(connections[0]->RunScript("TRUNCATE store_usage"));
  const RunningDaemon daemon(scratch + "/store",
                             {"--postgres", url, "--bucket", bucket});
  std::mt19937_64 random(entries);
  std::vector<double> direct;
  std::vector<double> served;
  std::vector<double> parsed;
  // They take turns. The first round warms the caches.
  for (int round = 0; round <= kRounds; ++round) {
    if (round == 1) direct = served = parsed = {};
    direct.push_back(
        TimeStatements(connections, RandomBatches(random, entries)));
    served.push_back(TimeCalls(daemon, RandomBatches(random, entries)));
    parsed.push_back(
        TimeLookups(daemon, RandomBatches(random, entries), kInFlight));
  }
  constexpr double kKeys = kBatchKeys * kBatchesPerRound;
  figures["direct_keys_per_second"] = kKeys / Quantile(direct, 0.5);
  figures["keys_per_second"] = kKeys / Quantile(served, 0.5);
  figures["parsed_keys_per_second"] = kKeys / Quantile(parsed, 0.5);
  return figures;
}

}  // namespace
}  // namespace hasrun

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: cluster_bench DATABASE BUCKET ENTRIES\n";
    return 2;
  }
  return hasrun::RunBenchmark([&](const std::string& scratch) {
    return hasrun::Run(scratch, argv[1], argv[2],
                       std::strtoull(argv[3], nullptr, 10));
  });
}
