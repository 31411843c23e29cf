// Single promises about power cuts. model_test.cc cuts the power at random.
#include "tests/faults/faulty_disk.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

Step Numbered(int number) {
  const std::string text = absl::StrCat(number);
  return Step(text).File("large", Large(text)).Directory("d", {{"a", text}});
}

class PowerCutTest : public StoreFixture {
 protected:
  void TearDown() override { store_.reset(); }

  // Starts again from what a power cut leaves.
  void CutPower() {
    disk_.CutPower(images_.path());
    directory_ = images_ / "data";
    Reopen();
  }

  FaultyDisk disk_{scratch_.path()};
  ScratchDirectory images_;
};

TEST_F(PowerCutTest, AcknowledgedBlobsSurvive) {
  Write("small");
  Write(Large("large"));
  CutPower();
  EXPECT_TRUE(HasBlob("small") && HasBlob(Large("large")));
}

TEST_F(PowerCutTest, BlobSurvivesOnceAnUploadEndedEarlyForIt) {
  const Digest digest = Digest::Of("small");
  ASSERT_OK(
      cache().blobs.Write(In(), {{digest, "small"}}, Durability::kDeferred));
  ASSERT_EQ(
      cache().uploads.Begin(In(), digest, std::string(16, 'x'), 0).value(),
      nullptr);
  CutPower();
  EXPECT_TRUE(HasBlob("small"));
}

TEST_F(PowerCutTest, SecondUploadOfABlobDoesNotLoseTheFirstsEntry) {
  Publish(Numbered(1));
  const std::string bytes = Large("1");
  ASSERT_OK(cache().blobs.Write(In("other"), {{Digest::Of(bytes), bytes}},
                                Durability::kDeferred));
  CutPower();
  EXPECT_TRUE(Has(Numbered(1)) && CanRead(Numbered(1)));
}

TEST_F(PowerCutTest, SmallResultTakesOneSyncAndALookupNone) {
  Publish(Step("warm up"));
  const int before = disk_.sync_count();
  const Step step =
      Step("s").Stdout("x").Directory("d", {{"a", "1"}, {"b", "2"}});
  Publish(step);
  EXPECT_TRUE(Lookup(step, "default", {.inline_bytes = 1000}));
  EXPECT_EQ(disk_.sync_count() - before, 1);
}

}  // namespace
}  // namespace hasrun
