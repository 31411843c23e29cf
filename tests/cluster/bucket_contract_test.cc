// The contract of BlobStore for a bucket, with every kind of local tier.
#include <map>

#include "common/limits.h"
#include "server/blobs/bucket/bucket_blob_store.h"
#include "tests/cluster/s3_server.h"
#include "tests/server/blob_store_contract.h"

namespace hasrun {
namespace {

template <uint64_t kCacheMiB, uint64_t kMemoryMiB>
absl::StatusOr<std::unique_ptr<BlobStore>> OpenWith(
    const std::string& directory) {
  static std::map<std::string, std::map<std::string, std::string>> ledgers;
  auto& rows = ledgers[directory];
  BucketOptions options = S3Server::Get().OptionsFor(directory);
  options.cache_bytes = kCacheMiB * limits::kMiB;
  options.memory_bytes = kMemoryMiB * limits::kMiB;
  options.min_free_bytes = 0;
  options.stray_age = absl::ZeroDuration();
  const auto write = [&rows](absl::string_view key,
                             std::optional<absl::string_view> value) {
    rows.erase(std::string(key));
    if (value) rows.emplace(key, *value);
    return absl::OkStatus();
  };
  return OpenBucketBlobStore(directory, options,
                             {[&rows] { return rows; }, write});
}

const auto kTiers = testing::Values(&OpenWith<1024, 256>, &OpenWith<0, 256>,
                                    &OpenWith<20, 0>, &OpenWith<0, 0>);

INSTANTIATE_TEST_SUITE_P(Bucket, BlobStoreContract, kTiers);

class BucketTiers : public BlobStoreContract {};
INSTANTIATE_TEST_SUITE_P(Bucket, BucketTiers, kTiers);

TEST_P(BucketTiers, AnyRangeReadsBackHoweverItWasAppended) {
  std::mt19937_64 random = SeededRandom();
  // With a last part of one byte, and with none that is short.
  for (const size_t size_bytes :
       {24 * limits::kMiB + 1, 16 * limits::kMiB, 8 * limits::kMiB}) {
    const std::string bytes = Large(absl::StrCat(random()), size_bytes);
    const CopyName name = CopyName::New(Digest::Of(bytes));
    const auto writer = store_->Create(name).value();
    for (absl::string_view rest = bytes; !rest.empty();) {
      const absl::string_view some =
          rest.substr(0, random() % (5 * limits::kMiB));
      ASSERT_OK(writer->Append(some));
      rest.remove_prefix(some.size());
    }
    ASSERT_OK(writer->Commit());
    for (const auto open : {&BlobStore::Open, &BlobStore::OpenOriginal}) {
      const auto reader = (*store_.*open)(name, size_bytes).value();
      for (int round = 0; round < 6; ++round) {
        const size_t offset = random() % size_bytes;
        std::string range(
            std::min(size_bytes - offset, size_t{1} << random() % 24), '\0');
        ASSERT_OK(reader->Read(offset, absl::MakeSpan(range)));
        ASSERT_TRUE(range == bytes.substr(offset, range.size()))
            << offset << " " << range.size();
      }
    }
    const BucketReadings readings =
        dynamic_cast<BucketBlobStore&>(*store_).Readings();
    EXPECT_EQ(readings.damaged_pieces, 0);
  }
}

}  // namespace
}  // namespace hasrun
