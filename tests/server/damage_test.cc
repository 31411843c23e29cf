// Stored bytes that change behind the daemon's back.
#include <filesystem>

#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class DamageTest : public StoreFixture {
 protected:
  void PublishAll(const std::string& bytes) {
    direct_.File("out", bytes);
    through_tree_.Directory("d", {{"a", bytes}, {"b", "sibling"}});
    Publish(direct_);
    Publish(through_tree_, "other");
    Publish(bystander_);
    ASSERT_OK(index().SetPinned({{"default", direct_.fingerprint()}}, true));
  }

  void ExpectWithdrawnAndThenRepaired() {
    EXPECT_FALSE(Has(direct_));
    EXPECT_FALSE(Has(through_tree_, "other"));
    EXPECT_TRUE(Has(bystander_) && CanRead(bystander_));
    EXPECT_EQ(counters().damaged_blobs, 1U);
    EXPECT_EQ(counters().withdrawn_entries, 2U);
    EXPECT_EQ(Publish(through_tree_, "other"), Outcome::kStored);
    EXPECT_TRUE(CanRead(through_tree_, "other"));
  }

  // Changes the last byte of `bytes` wherever the index's tables hold them.
  void AlterInIndex(const std::string& bytes) {
    store_.reset();
    int count = 0;
    for (const std::string& path : Files("index")) {
      std::string content = ReadTestFile(path);
      const size_t at = content.find(bytes);
      if (at == std::string::npos) continue;
      ++content[at + bytes.size() - 1];
      WriteTestFile(path, content);
      ++count;
    }
    ASSERT_EQ(count, 1);
    Reopen();
  }

  const std::string large_ = Large("x");
  Step direct_{"direct"};
  Step through_tree_{"through a tree"};
  Step bystander_ = Step("bystander").File("out", Large("y"));
};

TEST_F(DamageTest, DeletedFileWithdrawsEveryEntryThatNeedsIt) {
  PublishAll(large_);
  std::filesystem::remove(FileOf(large_));
  EXPECT_TRUE(
      FailsWith(cache().blobs.Open(In(), Digest::Of(large_)), kDataLoss));
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, CutFileIsSetAside) {
  PublishAll(large_);
  std::filesystem::resize_file(FileOf(large_), 100);
  EXPECT_FALSE(HasBlob(large_));
  EXPECT_EQ(Files("damaged").size(), 1U);
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, FileCutWhileItIsReadIsNoticed) {
  PublishAll(large_);
  const auto reader = cache().blobs.Open(In(), Digest::Of(large_)).value();
  std::filesystem::resize_file(FileOf(large_), 100);
  std::string buffer(1000, '\0');
  EXPECT_TRUE(FailsWith(reader->Read(0, absl::MakeSpan(buffer)), kDataLoss));
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, AlteredFileIsWithdrawnOnceReported) {
  PublishAll(large_);
  WriteTestFile(FileOf(large_), Large("altered"));
  EXPECT_THAT(
      cache()
          .blobs.Recheck(In(), {Digest::Of(Large("y")), Digest::Of(large_)})
          .value(),
      ElementsAre(1));
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, AlteredSmallBlobIsWithdrawnAndTheIndexGoesOn) {
  const std::string small = "a small blob in the index";
  PublishAll(small);
  AlterInIndex(small);
  Write("so that its table is compacted");
  ASSERT_OK(index().Compact(nullptr));
  EXPECT_THAT(cache().blobs.Recheck(In(), {Digest::Of(small)}).value(),
              ElementsAre(0));
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, AlteredSmallBlobIsNotKeptInMemory) {
  const std::string small = "a small blob in the index";
  PublishAll(small);
  AlterInIndex(small);
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(HasBlob(small));
  ExpectWithdrawnAndThenRepaired();
}

TEST_F(DamageTest, AlteredTreeIsAskedForAgainRatherThanTrusted) {
  Publish(Step("first").Directory("d", {{"name-in-tree", "child"}}));
  AlterInIndex("name-in-tree");
  const Step second =
      Step("second").Directory("d", {{"name-in-tree", "child"}});
  Publication publication = second.publication();
  std::erase_if(publication.blobs, [](const ClaimedBlob& blob) {
    return absl::StartsWith(blob.bytes, "hasrun tree");
  });
  EXPECT_EQ(cache().publisher.Publish(In(), publication)->outcome,
            Outcome::kMissingBlobs);
  EXPECT_FALSE(Has(Step("first")));
  EXPECT_EQ(Publish(second), Outcome::kStored);
  EXPECT_TRUE(CanRead(second));
}

TEST_F(DamageTest, FalseReportWithdrawsNothing) {
  PublishAll(large_);
  EXPECT_THAT(cache().blobs.Recheck(In(), {Digest::Of(large_)}).value(),
              IsEmpty());
  EXPECT_TRUE(Has(direct_));
}

TEST_F(DamageTest, OneRerunRepairsAResultWithSeveralLostFiles) {
  const Step step = Step("s").File("a", Large("a")).File("b", Large("b"));
  Publish(step);
  ASSERT_OK(RemoveRecursively(directory_ + "/blobs"));
  EXPECT_FALSE(Lookup(step, "default", {.inline_bytes = 250'000}));
  EXPECT_THAT(cache().blobs.FindMissing(In(), {Digest::Of(Large("b"))}).value(),
              ElementsAre(0));
  Publish(step);
  EXPECT_TRUE(CanRead(step));
}

}  // namespace
}  // namespace hasrun
