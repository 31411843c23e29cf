#include "server/blobs/bucket/bucket_blob_store.h"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/status.h"
#include "server/blobs/bucket/tiers.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(250);
constexpr absl::Duration kVerifyInterval = absl::Seconds(15);
constexpr size_t kListedAtOnce = 1000;

struct Place {
  S3Address prefix;
  S3Config config;
};

absl::StatusOr<Place> PlaceOf(const BucketOptions& options) {
  Place place;
  ASSIGN_OR_RETURN(place.prefix, S3Address::Parse(options.uri));
  if (!place.prefix.is_prefix()) place.prefix.key += '/';
  ASSIGN_OR_RETURN(place.config, S3Config::FromEnvironment());
  if (!options.endpoint.empty()) place.config.endpoint = options.endpoint;
  // A client waits meanwhile, and may have other daemons to try.
  place.config.stall = absl::Seconds(20);
  place.config.patience = absl::Seconds(10);
  return place;
}

class TieredStore final : public BucketBlobStore {
 public:
  TieredStore(const std::string& directory, const BucketOptions& options,
              Place place, BucketLedger ledger)
      : directory_(directory),
        tiers_(directory, options, std::move(place.prefix), place.config,
               std::move(ledger)) {}

  ~TieredStore() override {
    stop_.Notify();
    tiers_.bucket.StopVerifying();
    for (std::thread& thread : threads_) thread.join();
  }

  absl::Status Verify() { return tiers_.bucket.Verify(); }

  void Start() {
    threads_.emplace_back([this] { WatchBucket(); });
    threads_.emplace_back([this] {
      tiers_.cache.Survey([this] { return stop_.HasBeenNotified(); });
      do {
        tiers_.cache.Trim();
      } while (!stop_.WaitForNotificationWithTimeout(kTick));
    });
  }

  absl::StatusOr<std::unique_ptr<BlobWriter>> Create(
      const CopyName& name) override {
    RETURN_IF_ERROR(tiers_.bucket.health());
    return NewBucketWriter(tiers_, name);
  }

  absl::StatusOr<std::unique_ptr<BlobReader>> Open(
      const CopyName& name, uint64_t size_bytes) override {
    return OpenThrough(name, size_bytes, Through::kCache);
  }

  absl::StatusOr<std::unique_ptr<BlobReader>> OpenOriginal(
      const CopyName& name, uint64_t size_bytes) override {
    return OpenThrough(name, size_bytes, Through::kBucketAlone);
  }

  absl::Status Remove(const CopyName& name) override {
    tiers_.deleter.Delete(name);
    return absl::OkStatus();
  }

  // The object stays where it is. After a restart it is a stray like any other.
  absl::Status SetAside(const CopyName& name) override {
    tiers_.cache.DropAll(name);
    const absl::MutexLock lock(&mutex_);
    set_aside_.insert(name);
    return absl::OkStatus();
  }

  absl::Status DiscardSetAside() override {
    const absl::MutexLock lock(&mutex_);
    for (const CopyName& name : set_aside_) tiers_.deleter.Delete(name);
    set_aside_.clear();
    return absl::OkStatus();
  }

  absl::StatusOr<LocalDisk> MeasureDisk() override {
    return MeasureLocalDisk(directory_);
  }

  absl::Status List(absl::FunctionRef<absl::Status(absl::Span<const CopyName>)>
                        visit) override {
    Bucket& bucket = tiers_.bucket;
    RETURN_IF_ERROR(bucket.Explain(bucket.Verify()));
    std::vector<CopyName> names;
    {
      const absl::MutexLock lock(&tiers_.mutex);
      names.assign(tiers_.unfinished.begin(), tiers_.unfinished.end());
    }
    const auto is_old = [&](absl::Duration age) {
      return std::max(age, absl::ZeroDuration()) >= tiers_.options.stray_age;
    };
    absl::Status visited;
    size_t seen = 0;
    const absl::Status listed = bucket.client().ListWithAges(
        bucket.blobs(), [&](const S3Object& object, absl::Duration age) {
          const std::optional<CopyName> name =
              bucket.NameOf(object.address.key);
          if (name && is_old(age) && !IsWithheld(*name)) names.push_back(*name);
          if (++seen % kListedAtOnce == 0)
            visited = visit(std::exchange(names, {}));
          return visited;
        });
    RETURN_IF_ERROR(visited);
    RETURN_IF_ERROR(bucket.Explain(listed));
    RETURN_IF_ERROR(visit(names));
    return bucket.Explain(bucket.client().ListUploads(
        bucket.blobs(), [&](const S3Upload& upload, absl::Duration age) {
          const std::optional<CopyName> name =
              bucket.NameOf(upload.address.key);
          return name && is_old(age) && !IsWithheld(*name)
                     ? bucket.client().AbortUpload(upload)
                     : absl::OkStatus();
        }));
  }

  BucketReadings Readings() const override {
    return {.usable = tiers_.bucket.health().ok(),
            .failures = tiers_.bucket.failures(),
            .uploaded_bytes = tiers_.uploaded_bytes,
            .downloaded_bytes = tiers_.downloaded_bytes,
            .waiting_deletions = tiers_.deleter.waiting(),
            .cache_bytes = tiers_.cache.disk_bytes(),
            .cache_limit_bytes = tiers_.cache.capacity_bytes(),
            .cache_hit_bytes = tiers_.cache_hit_bytes,
            .damaged_pieces = tiers_.damaged_pieces};
  }

 private:
  // Whether its object or pieces may be there though it can't be read.
  bool IsWithheld(const CopyName& name) {
    if (const absl::MutexLock lock(&mutex_); set_aside_.contains(name))
      return true;
    if (const absl::MutexLock lock(&tiers_.mutex);
        tiers_.unfinished.contains(name))
      return true;
    return tiers_.deleter.IsDeleting(name);
  }

  absl::StatusOr<std::unique_ptr<BlobReader>> OpenThrough(const CopyName& name,
                                                          uint64_t size_bytes,
                                                          Through through) {
    if (IsWithheld(name)) return absl::DataLossError("its object is gone");
    return OpenBucketReader(tiers_, name, size_bytes, through);
  }

  void WatchBucket() {
    absl::Time verified = absl::Now();
    while (!stop_.WaitForNotificationWithTimeout(kTick)) {
      if (tiers_.bucket.health().ok() &&
          absl::Now() < verified + kVerifyInterval)
        continue;
      // It logs what changes.
      Verify().IgnoreError();
      verified = absl::Now();
    }
  }

  const std::string directory_;
  Tiers tiers_;
  absl::Mutex mutex_;
  absl::flat_hash_set<CopyName> set_aside_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stop_;
  std::vector<std::thread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BucketBlobStore>> OpenBucketBlobStore(
    const std::string& directory, const BucketOptions& options,
    BucketLedger ledger) {
  ASSIGN_OR_RETURN(Place place, PlaceOf(options));
  ASSIGN_OR_RETURN(const auto rows, ledger.read());
  auto store = std::make_unique<TieredStore>(
      directory, options, std::move(place), std::move(ledger));
  const absl::Status status = store->Verify();
  if (absl::IsUnavailable(status) && rows.contains(kBucketRow)) {
    Log(Severity::kWarning,
        absl::StrCat("starting without the bucket: ", status.message()));
  } else {
    RETURN_IF_ERROR(Annotate(status, "the bucket can't be used"));
  }
  store->Start();
  return store;
}

absl::Status AdoptBucket(const BucketOptions& options, BucketLedger ledger,
                         absl::Span<const CopyName> copies) {
  ASSIGN_OR_RETURN(Place place, PlaceOf(options));
  return Bucket(std::move(place.prefix), place.config, std::move(ledger))
      .Adopt(copies);
}

}  // namespace hasrun
