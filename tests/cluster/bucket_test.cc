// What a store deletes from its bucket, and which bucket it takes for its own.
#include <filesystem>

#include "common/files.h"
#include "server/backends.h"
#include "tests/cluster/s3_server.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using testing::ElementsAre;
using testing::SizeIs;
using testing::StartsWith;

class BucketTest : public StoreFixture {
 protected:
  BucketTest() {
    bucket() = s3_.OptionsFor(directory_);
    bucket().cache_bytes = 0;
  }

  BucketOptions& bucket() { return backends_.bucket; }
  std::vector<std::string> Keys() { return s3_.Keys(bucket()); }
  S3Address At(const std::string& key) { return S3Server::At(bucket(), key); }
  void Put(const std::string& key) {
    ASSERT_OK(
        s3_.client().PutText(At(key), "text", S3Client::Existing::kReplace));
  }
  static std::string NewKey() {
    const std::string name = CopyName::New(Digest::Of("text")).ToString();
    return absl::StrCat("blobs/", name.substr(0, 2), "/", name);
  }
  absl::StatusOr<uint64_t> RemoveStrays() {
    return cache().copies.RemoveStrays([] { return false; });
  }
  absl::Status OpenAt(const std::string& directory) {
    return Store::Open(directory, options_, backends_).status();
  }
  absl::Status AdoptAt(const std::string& directory) {
    return Adopt({.directory = directory, .backends = backends_});
  }
  absl::Status Read(const std::string& bytes) {
    return cache().blobs.Open(In(), Digest::Of(bytes)).status();
  }

  S3Server& s3_ = S3Server::Get();
  const Step step_ = Step("a").File("out", Large("a"));
};

TEST_F(BucketTest, OnlyOldStraysAndUploadsOfItsOwnAreCollected) {
  ASSERT_EQ(Publish(step_), Outcome::kStored);
  const std::string key = NewKey();
  for (const std::string& other : {key + ".bak", std::string("blobs/notes.txt"),
                                   "x/" + key, "blobs/" + key})
    Put(other);
  ASSERT_OK(s3_.client().BeginUpload(At("blobs/another's")));
  const std::vector<std::string> kept = Keys();
  // As another daemon's uploads look, just before their rows are added.
  Put(key);
  ASSERT_OK(s3_.client().BeginUpload(At(NewKey())));

  EXPECT_EQ(RemoveStrays().value(), 0);
  EXPECT_EQ(s3_.CountUploads(bucket()), 2);

  bucket().stray_age = absl::Milliseconds(1);
  Reopen();
  Await([&] {
    return RemoveStrays().ok() && Keys() == kept &&
           s3_.CountUploads(bucket()) == 1;
  });
  EXPECT_TRUE(CanRead(step_));
}

TEST_F(BucketTest, UploadThatMayHaveBeenTakenForAStrayIsNotAcknowledged) {
  bucket().upload_time = absl::ZeroDuration();
  Reopen();
  EXPECT_TRUE(FailsWith(TryPublish(step_), kFailedPrecondition, "at most"));
  EXPECT_FALSE(HasBlob(Large("a")));
  Await([&] { return Keys().size() == 1; });
}

TEST_F(BucketTest, DroppedUploadLeavesNoParts) {
  const std::string bytes = Large("a", 20'000'000);
  auto writer = cache()
                    .storage.blob_store.Create(CopyName::New(Digest::Of(bytes)))
                    .value();
  ASSERT_OK(writer->Append(bytes));
  EXPECT_EQ(s3_.CountUploads(bucket()), 1);
  writer.reset();
  Await([&] { return s3_.CountUploads(bucket()) == 0; });
  EXPECT_THAT(Keys(), ElementsAre("hasrun-store"));
}

TEST_F(BucketTest, EmptyIndexIsRefusedAUsedBucketEvenWithoutItsStamp) {
  ASSERT_EQ(Publish(step_), Outcome::kStored);
  store_.reset();
  EXPECT_TRUE(FailsWith(OpenAt(scratch_ / "other"), kFailedPrecondition,
                        "belongs to another store"));
  EXPECT_TRUE(FailsWith(AdoptAt(scratch_ / "other"), kFailedPrecondition,
                        "never had a bucket"));
  ASSERT_OK(s3_.client().Delete(At("hasrun-store")));
  EXPECT_TRUE(FailsWith(OpenAt(scratch_ / "other"), kFailedPrecondition,
                        "aren't this store's"));
  EXPECT_THAT(Keys(), ElementsAre(StartsWith("blobs/")));

  EXPECT_TRUE(
      FailsWith(OpenAt(directory_), kFailedPrecondition, "hasrund adopt"));
  ASSERT_OK(AdoptAt(directory_));
  Reopen();
  EXPECT_TRUE(CanRead(step_));
}

TEST_F(BucketTest, OlderCopyOfTheIndexIsRefusedUntilItAdoptsTheBucket) {
  ASSERT_EQ(Publish(step_), Outcome::kStored);
  store_.reset();
  const std::string copy = scratch_ / "copy";
  std::filesystem::copy(directory_, copy,
                        std::filesystem::copy_options::recursive);
  bucket().stray_age = absl::ZeroDuration();
  Reopen();
  EXPECT_TRUE(FailsWith(OpenAt(copy), kFailedPrecondition,
                        "a later copy of this index"));

  ASSERT_OK(AdoptAt(copy));
  Put(NewKey());
  EXPECT_TRUE(FailsWith(RemoveStrays(), kUnavailable, "a later copy"));
  EXPECT_TRUE(
      FailsWith(TryPublish(Step("b").File("out", Large("b"))), kUnavailable));
  EXPECT_THAT(Keys(), SizeIs(3));
}

TEST_F(BucketTest, IndexIsRefusedAnyPlaceButWhereItsBlobsAre) {
  ASSERT_EQ(Publish(step_), Outcome::kStored);
  store_.reset();
  const BucketOptions right = bucket();
  bucket().uri += "-typo";
  EXPECT_TRUE(
      FailsWith(OpenAt(directory_), kFailedPrecondition, "they were last at"));
  EXPECT_TRUE(FailsWith(AdoptAt(directory_), kFailedPrecondition,
                        "none of this index's blobs"));
  EXPECT_THAT(Keys(), SizeIs(0));
  bucket().uri = "s3://absent";
  EXPECT_TRUE(
      FailsWith(OpenAt(directory_), kFailedPrecondition, "NoSuchBucket"));
  bucket().uri = "";
  EXPECT_TRUE(FailsWith(OpenAt(directory_), kFailedPrecondition,
                        "give that as --bucket"));
  bucket() = right;
  Reopen();
  EXPECT_TRUE(CanRead(step_));
}

TEST_F(BucketTest, BucketThatSeemsEmptiedWithdrawsNothingButALostObjectDoes) {
  ASSERT_EQ(Publish(step_), Outcome::kStored);
  const std::string stamp = s3_.client().GetText(At("hasrun-store")).value();
  for (const std::string& key : Keys()) ASSERT_OK(s3_.client().Delete(At(key)));
  EXPECT_TRUE(FailsWith(Read(Large("a")), kUnavailable));
  EXPECT_TRUE(Has(step_));

  ASSERT_OK(s3_.client().PutText(At("hasrun-store"), stamp,
                                 S3Client::Existing::kKeep));
  Await([&] { return absl::IsDataLoss(Read(Large("a"))); });
  EXPECT_FALSE(Has(step_));
}

}  // namespace
}  // namespace hasrun
