// Trees with more files than one transaction of the index deals with.
#include "common/tree.h"
#include "server/index/trees.h"
#include "tests/faults/faulty_disk.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

class LargeTreeTest : public StoreFixture {
 protected:
  static constexpr size_t kFiles = 2 * kSliceChildren + 5;

  void SetUp() override {
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    Reopen();
    std::vector<TreeNode> nodes(kFiles);
    std::vector<ClaimedBlob> files;
    for (size_t i = 0; i < kFiles; ++i) {
      nodes[i].path = absl::StrCat(1'000'000 + i);
      nodes[i].digest = Digest::Of(nodes[i].path);
      files.push_back({nodes[i].digest, nodes[i].path});
    }
    ASSERT_OK(cache().blobs.Write(In(), files, Durability::kSynced));
    step_.RawTree("tree", Tree::Create(nodes).value().Encode());
  }
  void TearDown() override { store_.reset(); }

  uint64_t BlobCount() { return index().ReadUsage()->blobs; }

  void Evict() {
    ASSERT_OK_AND_ASSIGN(
        const Removal removal,
        index().RemoveEntries({{{"default", step_.fingerprint()}}},
                              Index::Removing::kAny, options_.clock()));
    cache().copies.Finish(removal);
  }

  void EndHolds() {
    Advance(absl::Hours(2));
    ASSERT_OK(cache().evictor.ExpireHolds(options_.clock()));
  }

  void ExpectWholeOrGone() {
    EndHolds();
    if (Has(step_)) {
      EXPECT_EQ(BlobCount(), kFiles + 2);
      Evict();
    }
    EXPECT_EQ(index().ReadUsage()->total_bytes(), 0U);
  }

  // Returns what the disk was before each sync of the index during `work`.
  std::vector<std::string> CutsDuring(absl::FunctionRef<void()> work) {
    std::vector<std::string> cuts;
    disk_.SetHook([&](const DiskCall& call) {
      if (call.kind == DiskCall::Kind::kSync && call.Path().ends_with(".log")) {
        disk_.CutPower(cuts.emplace_back(images_ / absl::StrCat(++cuts_)));
      }
      return 0;
    });
    work();
    disk_.SetHook(nullptr);
    return cuts;
  }

  FaultyDisk disk_{scratch_.path()};
  ScratchDirectory images_;
  int cuts_ = 0;
  Step step_{"step"};
};

TEST_F(LargeTreeTest, ComesAndGoesInTurnsAndACutBetweenThemLeaksNothing) {
  const auto coming =
      CutsDuring([&] { EXPECT_EQ(Publish(step_), Outcome::kStored); });
  const auto going = CutsDuring([&] { Evict(); });
  EXPECT_EQ(index().ReadUsage()->total_bytes(), 0U);
  ASSERT_GE(coming.size(), 3U);
  ASSERT_GE(going.size(), 3U);
  for (const std::string& cut : {coming.back(), going[0], going[2]}) {
    directory_ = cut + "/data";
    Reopen();
    ExpectWholeOrGone();
  }
}

TEST_F(LargeTreeTest, APublishThatWasCutOffNeedsNoSecondUpload) {
  directory_ = CutsDuring([&] { Publish(step_); }).back() + "/data";
  Reopen();
  ASSERT_OK(cache().evictor.ExpireHolds(options_.clock()));
  EXPECT_EQ(Publish(step_), Outcome::kStored);
  EXPECT_EQ(Publish(Step(step_).Replacing(step_)), Outcome::kStored);
  ExpectWholeOrGone();
}

TEST_F(LargeTreeTest, ADamagedFileIsWithdrawnAtOnceAndAloneUploadedAgain) {
  Publish(step_);
  const std::string file = "1000007";
  const auto blob = index().FindBlobs({}, {Digest::Of(file)}).value()[0];
  ASSERT_TRUE(blob.has_value());
  // A publisher that was told so may count on the others.
  std::vector<Digest> all;
  for (size_t i = 0; i < kFiles; ++i) {
    all.push_back(Digest::Of(absl::StrCat(1'000'000 + i)));
  }
  ASSERT_OK(cache().blobs.FindMissing(In(), all));
  EXPECT_EQ(
      cache().copies.Withdraw(blob.value_or(StoredBlob()), "a test").value(),
      1U);
  EXPECT_FALSE(Has(step_) || HasBlob(file));
  EXPECT_THAT(TryPublish(step_)->missing,
              testing::ElementsAre(Digest::Of(file)));
  Write(file);
  EXPECT_EQ(Publish(step_), Outcome::kStored);
  ExpectWholeOrGone();
}

}  // namespace
}  // namespace hasrun
