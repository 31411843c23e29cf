#include "tests/faults/faulty_disk.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using limits::kMiB;

class FullDiskTest : public StoreFixture {
 protected:
  void SetUp() override {
    options_.eviction.min_free_bytes = 100 * kMiB;
    Reopen();
    Publish(before_);
  }
  void TearDown() override { store_.reset(); }

  void ExpectRecovery() {
    EXPECT_TRUE(Lookup(before_) && CanRead(before_));
    disk_.SetFreeBytes(std::nullopt);
    Await([&] { return TryPublish(after_).ok(); });
    const ScratchDirectory image;
    disk_.CutPower(image.path());
    directory_ = image / "data";
    Reopen();
    EXPECT_TRUE(Has(before_) && CanRead(before_) && Has(after_) &&
                CanRead(after_));
    store_.reset();
  }

  FaultyDisk disk_{scratch_.path()};
  const Step before_ = Step("before").File("a", "small").File("b", Large("b"));
  const Step after_ = Step("after").File("a", "other").File("b", Large("c"));
};

TEST_F(FullDiskTest, WritesAreRefusedBeforeTheDiskIsFull) {
  disk_.SetFreeBytes(kMiB);
  ASSERT_OK(cache().evictor.MakeRoom());
  EXPECT_TRUE(
      FailsWith(TryPublish(after_), kResourceExhausted, "disk is full"));
  ExpectRecovery();
}

TEST_F(FullDiskTest, IndexThatRanOutOfRoomRecoversWithoutARestart) {
  disk_.SetFreeBytes(0);
  EXPECT_TRUE(FailsWith(index().WriteSetting(SettingsTable::kTokens, "k", "v"),
                        kResourceExhausted, "disk is full"));
  EXPECT_TRUE(FailsWith(TryPublish(after_), kResourceExhausted));
  EXPECT_THAT(Files("uploads"), testing::IsEmpty());
  ExpectRecovery();
}

TEST_F(FullDiskTest, StartsAndServesOnAFullDisk) {
  disk_.SetFreeBytes(0);
  Reopen();
  EXPECT_TRUE(
      FailsWith(TryPublish(after_), kResourceExhausted, "disk is full"));
  ExpectRecovery();
}

TEST_F(FullDiskTest, EvictsToLeaveTheReserveFree) {
  for (int i = 0; i < 20; ++i) {
    Publish(Step(absl::StrCat(i)).File("out", Large(absl::StrCat(i), kMiB)));
  }
  disk_.SetFreeBytes(97 * kMiB);
  Await([&] { return Files().size() <= 18; });
}

TEST_F(FullDiskTest, WriterWhoWaitsForAQuotaIsRefusedOnceTheIndexHasFailed) {
  ASSERT_OK(cache().namespaces.Update(
      "default",
      [](NamespaceSettings& settings) { settings.quota_bytes = 300'000; }));
  ASSERT_OK(cache().space.Measure());
  disk_.SetHook([](const DiskCall& call) {
    return call.kind == DiskCall::Kind::kWrite ? ENOSPC : 0;
  });
  EXPECT_FALSE(index().WriteSetting(SettingsTable::kTokens, "k", "v").ok());
  const absl::Status status = TryPublish(after_).status();
  EXPECT_TRUE(FailsWith(status, kResourceExhausted));
  EXPECT_FALSE(absl::StrContains(status.message(), "hasn't caught up"));
}

TEST_F(FullDiskTest, ReadThatFailsOnceWithdrawsNothing) {
  disk_.SetHook([failed = false](const DiskCall& call) mutable {
    const bool reads_blob =
        call.name == nullptr && absl::StrContains(call.Path(), "/blobs/");
    return reads_blob && !std::exchange(failed, true) ? EIO : 0;
  });
  EXPECT_TRUE(CanRead(before_) && Has(before_));
}

}  // namespace
}  // namespace hasrun
