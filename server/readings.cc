#include "server/readings.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/version.h"
#include "server/blobs/bucket/bucket_blob_store.h"
#include "server/cache/cache.h"

namespace hasrun {
namespace {

// Anyone with a token for all namespaces can make more of them.
constexpr size_t kLabelledNamespaces = 50;

void ReadCounters(const Counters& counters, Scrape& scrape) {
  const auto count = [&](const char* name, const char* help,
                         const Counters::Counter& counter) {
    scrape.Counter(name, help, counter);
  };
  count("hits_total", "Fingerprints looked up and found.", counters.hits);
  count("misses_total", "Fingerprints looked up in vain.", counters.misses);
  scrape.Counter("saved_seconds_total", "What the hits had cost to compute.",
                 static_cast<double>(counters.saved_micros) / 1e6);
  count("stored_total", "Results stored.", counters.stored);
  count("already_stored_total", "Results offered that were there already.",
        counters.already_stored);
  count("conflicts_total", "Results offered that differ from the stored one.",
        counters.conflicts);
  count("received_bytes_total", "Content uploaded.", counters.bytes_received);
  count("sent_bytes_total", "Content downloaded.", counters.bytes_sent);
  count("avoided_bytes_total", "Content not uploaded, since it was there.",
        counters.bytes_avoided);
  count("received_saved_bytes_total", "What compression took off uploads.",
        counters.bytes_saved_receiving);
  count("sent_saved_bytes_total", "What compression took off downloads.",
        counters.bytes_saved_sending);
  count("stored_saved_bytes_total", "What compression took off new content.",
        counters.bytes_saved_storing);
  count("evicted_entries_total", "Results evicted.", counters.evicted_entries);
  count("freed_bytes_total", "Content deleted.", counters.freed_bytes);
  count("refused_writes_total", "Writes for which there was no room.",
        counters.refused_writes);
  count("damaged_blobs_total", "Blobs found missing or damaged.",
        counters.damaged_blobs);
  count("withdrawn_entries_total", "Results that needed a damaged blob.",
        counters.withdrawn_entries);
}

void ReadSpace(Storage& storage, const std::string& directory, Scrape& scrape) {
  constexpr char kSizeHelp[] =
      "What the store takes, on disk or in its bucket.";
  if (const auto usage = storage.index.ReadUsage(); usage.ok()) {
    scrape.Gauge("entries", "Results in the store.", usage->entries);
    scrape.Gauge("blobs", "Blobs in the store.", usage->blobs);
    scrape.Gauge("store_bytes", kSizeHelp, usage->blob_store_bytes,
                 {{"part", "blobs"}});
  }
  if (const auto bytes = storage.index.DiskBytes(); bytes.ok()) {
    scrape.Gauge("store_bytes", kSizeHelp, *bytes, {{"part", "index"}});
  }
  scrape.Gauge("store_limit_bytes", "The setting max_size; 0 for none.",
               storage.options.eviction.max_size_bytes);
  if (struct statvfs disk; statvfs(directory.c_str(), &disk) == 0) {
    scrape.Gauge("disk_free_bytes", "Free space on the store's disk.",
                 disk.f_bavail * disk.f_frsize);
  }
}

void ReadBucket(const BucketReadings& bucket, Scrape& scrape) {
  scrape.Gauge("bucket_usable",
               "1 while the bucket answers and is this store's.",
               bucket.usable ? 1 : 0);
  scrape.Counter("bucket_failures_total", "Requests that failed for good.",
                 bucket.failures);
  scrape.Counter("bucket_uploaded_bytes_total", "Sent to the bucket.",
                 bucket.uploaded_bytes);
  scrape.Counter("bucket_downloaded_bytes_total", "Fetched from the bucket.",
                 bucket.downloaded_bytes);
  scrape.Gauge("bucket_waiting_deletions",
               "Objects that are yet to be deleted.", bucket.waiting_deletions);
  scrape.Gauge("bucket_cache_bytes", "What the local cache takes.",
               bucket.cache_bytes);
  scrape.Gauge("bucket_cache_limit_bytes", "The setting bucket_cache.",
               bucket.cache_limit_bytes);
  scrape.Counter("bucket_cache_hit_bytes_total", "Read from the local cache.",
                 bucket.cache_hit_bytes);
  scrape.Counter("bucket_cache_damaged_total",
                 "Pieces in the local cache that failed their checksum.",
                 bucket.damaged_pieces);
}

void ReadLeases(const Leases::Totals& leases, Scrape& scrape) {
  scrape.Gauge("lease_holders", "Clients computing a missing result.",
               leases.holders);
  scrape.Gauge("lease_waiters", "Clients waiting for one of those.",
               leases.waiters);
  scrape.Counter("leases_granted_total", "Leases granted.", leases.granted);
  scrape.Counter("leases_handed_over_total",
                 "Leases passed to a waiter, as their holder failed or left.",
                 leases.handed_over);
  scrape.Counter("lease_waiters_spared_total",
                 "Waiters that were told of the holder's result.",
                 leases.spared);
}

void ReadNamespaces(Cache& cache, Scrape& scrape) {
  const auto usage = cache.storage.index.ListUsage();
  if (!usage.ok()) return;
  std::vector<std::pair<std::string, NamespaceUsage>> largest(usage->begin(),
                                                              usage->end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& named) {
    return named.second.size_bytes;
  });
  largest.resize(std::min(largest.size(), kLabelledNamespaces));
  for (const auto& [name, used] : largest) {
    // Kubernetes' discovery has taken the label "namespace".
    const Scrape::Labels labels = {{"name", name}};
    scrape.Gauge("namespace_entries", "Results in the largest namespaces.",
                 used.entries, labels);
    scrape.Gauge("namespace_bytes", "What counts towards their quotas.",
                 used.size_bytes, labels);
    scrape.Gauge("namespace_quota_bytes", "Their quotas; 0 for none.",
                 cache.namespaces.Get(name).quota_bytes, labels);
  }
}

}  // namespace

void ReadProcess(absl::Time started,
                 std::optional<absl::Time> certificate_expiry, Scrape& scrape) {
  scrape.Gauge("build_info", "Always 1.", 1, {{"version", Version()}});
  scrape.Gauge("start_time_seconds", "When the daemon started, in Unix time.",
               absl::ToUnixSeconds(started));
  if (certificate_expiry) {
    scrape.Gauge("certificate_expiry_time_seconds",
                 "When the certificate in use expires, in Unix time.",
                 absl::ToUnixSeconds(*certificate_expiry));
  }
}

void ReadCache(Cache& cache, const std::string& directory, Scrape& scrape) {
  ReadCounters(cache.storage.counters, scrape);
  ReadSpace(cache.storage, directory, scrape);
  if (const auto* bucket =
          dynamic_cast<const BucketBlobStore*>(&cache.storage.blob_store)) {
    ReadBucket(bucket->Readings(), scrape);
  }
  ReadLeases(cache.leases.totals(), scrape);
  ReadNamespaces(cache, scrape);
  Index& index = cache.storage.index;
  for (const auto& [name, value] : index.Health()) {
    if (index.peers()) {
      scrape.Gauge("postgres_" + name, "Of the shared index.", value);
      continue;
    }
    scrape.Gauge("rocksdb_" + absl::StrReplaceAll(name, {{"-", "_"}}),
                 "RocksDB's property " + name + ".", value);
  }
}

}  // namespace hasrun
