// The contract of BlobStore, which every implementation must meet.
#include "server/blobs/file_blob_store.h"
#include "tests/server/blob_store_contract.h"

namespace hasrun {
namespace {

INSTANTIATE_TEST_SUITE_P(Files, BlobStoreContract,
                         testing::Values(&OpenFileBlobStore));

TEST_P(BlobStoreContract, ReadsBackFromAnyOffsetAfterReopening) {
  const std::string bytes = Large("a", 9'000'001);
  const CopyName name = Put(bytes, 1);
  SetUp();
  EXPECT_TRUE(Get(name).value() == bytes);
  EXPECT_EQ(Get(name, 8'999'990).value(), bytes.substr(8'999'990));
}

TEST_P(BlobStoreContract, CopyHasTheSizeThatWasWrittenWhateverItsDigestSays) {
  const CopyName name{Digest::Of(Large("a", 9'000'001)), 1};
  const auto writer = store_->Create(name).value();
  ASSERT_OK(writer->Append("packed"));
  ASSERT_OK(writer->Commit());
  EXPECT_TRUE(FailsWith(Get(name), kDataLoss));
  std::string bytes(6, '\0');
  ASSERT_OK(store_->Open(name, 6).value()->Read(0, absl::MakeSpan(bytes)));
  EXPECT_EQ(bytes, "packed");
  EXPECT_THAT(List(), testing::ElementsAre(name));
}

TEST_P(BlobStoreContract, UnfinishedCopyIsListedButUnreadableAndThenGone) {
  const CopyName name{Digest::Of("abcdef"), 7};
  auto writer = store_->Create(name).value();
  ASSERT_OK(writer->Append("abcdef"));
  EXPECT_TRUE(FailsWith(Get(name), kDataLoss));
  EXPECT_THAT(List(), testing::ElementsAre(name));
  writer.reset();
  EXPECT_THAT(List(), testing::IsEmpty());
}

TEST_P(BlobStoreContract, RemovingOneCopyLeavesAnother) {
  const CopyName first = Put("same bytes", 1);
  const CopyName second = Put("same bytes", ~uint64_t{0});
  ASSERT_OK(store_->Remove(first));
  ASSERT_OK(store_->Remove(first));
  EXPECT_TRUE(FailsWith(Get(first), kDataLoss));
  EXPECT_EQ(Get(second).value(), "same bytes");
  EXPECT_THAT(List(), testing::ElementsAre(second));
}

TEST_P(BlobStoreContract, ReaderOutlastsRemoval) {
  const CopyName name = Put("still here", 1);
  const auto reader = store_->Open(name, 10).value();
  ASSERT_OK(store_->Remove(name));
  std::string bytes(10, '\0');
  ASSERT_OK(reader->Read(0, absl::MakeSpan(bytes)));
  EXPECT_EQ(bytes, "still here");
}

TEST_P(BlobStoreContract, WhatIsSetAsideIsNeitherReadNorListed) {
  const CopyName name = Put("damaged", 1);
  ASSERT_OK(store_->SetAside(name));
  ASSERT_OK(store_->SetAside(name));
  EXPECT_TRUE(FailsWith(Get(name), kDataLoss));
  EXPECT_THAT(List(), testing::IsEmpty());
  EXPECT_OK(store_->DiscardSetAside());
}

}  // namespace
}  // namespace hasrun
