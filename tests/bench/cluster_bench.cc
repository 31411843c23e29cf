// A daemon on PostgreSQL: what its tables take, and batched lookups beside the
// same statement sent straight to the database. Takes the URLs of an empty
// database and an empty bucket, and the number of entries.
#include <iostream>
#include <random>
#include <thread>

#include "server/index/postgres/postgres_index.h"
#include "server/index/postgres/reader.h"
#include "tests/bench/lookup_batches.h"

namespace hasrun {
namespace {

using postgres::Connection;

constexpr size_t kInFlight = 2;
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

// The keys are encoded beforehand, and the rows only counted.
double TimeStatements(absl::Span<const std::unique_ptr<Connection>> connections,
                      const Batches& batches) {
  const auto id_of = [](const Hash& key) { return EntryId{"default", key}; };
  std::vector<postgres::Parameters> requests;
  requests.reserve(batches.size());
  for (const auto& batch : batches) {
    requests.push_back(postgres::Bind(postgres::Column(batch, id_of),
                                      postgres::kBatchedEntryBytes));
  }
  const auto ask_from = [&](size_t first) {
    for (size_t i = first; i < batches.size(); i += connections.size()) {
      const postgres::Rows rows =
          Must(connections[first]->Run(postgres::kReadEntries, requests[i]));
      if (rows.size() == 0)
        Must(absl::NotFoundError("the entries are missing"));
    }
  };
  return Seconds([&] {
    std::vector<std::jthread> callers(connections.size());
    for (size_t i = 0; i < callers.size(); ++i) {
      callers[i] = std::jthread(ask_from, i);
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
  // The two take turns. The first round warms the caches.
  for (int round = 0; round <= kRounds; ++round) {
    if (round == 1) direct = served = {};
    direct.push_back(
        TimeStatements(connections, RandomBatches(random, entries)));
    served.push_back(
        TimeLookups(daemon, RandomBatches(random, entries), kInFlight));
  }
  constexpr double kKeys = kBatchKeys * kBatchesPerRound;
  figures["direct_keys_per_second"] = kKeys / Quantile(direct, 0.5);
  figures["keys_per_second"] = kKeys / Quantile(served, 0.5);
  figures["daemon_cpu_seconds"] = daemon.CpuSeconds();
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
