#include <mutex>
#include <regex>
#include <thread>

#include "tests/server/faulty_disk.h"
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

  bool SurvivesWithout(const std::string& syncs) {
    disk_.IgnoreSyncs([&](const std::string& path) {
      return std::regex_search(path, std::regex(syncs));
    });
    Publish(Numbered(1));
    disk_.IgnoreSyncs(nullptr);
    CutPower();
    return Has(Numbered(1)) && CanRead(Numbered(1));
  }

  FaultyDisk disk_{scratch_.path()};
  ScratchDirectory images_;
};

TEST_F(PowerCutTest, AcknowledgedResultSurvives) {
  EXPECT_TRUE(SurvivesWithout("^$"));
}

TEST_F(PowerCutTest, WouldNotWithoutTheSyncOfTheIndex) {
  EXPECT_FALSE(SurvivesWithout(R"(/index/\d+\.log$)"));
}

TEST_F(PowerCutTest, WouldNotWithoutTheSyncOfTheFile) {
  EXPECT_FALSE(SurvivesWithout("/uploads/."));
}

TEST_F(PowerCutTest, WouldNotWithoutTheSyncOfItsName) {
  EXPECT_FALSE(SurvivesWithout("/blobs/..$"));
}

TEST_F(PowerCutTest, WouldNotWithoutTheSyncOfItsDirectorysName) {
  EXPECT_FALSE(SurvivesWithout("/blobs$"));
}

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

TEST_F(PowerCutTest, CutsUnderLoadLoseNothingAcknowledgedAndLeaveNoHalfResult) {
  constexpr int kWriters = 4;
  constexpr int kSteps = 120;
  // Small buffers, so that logs are switched and flushed meanwhile.
  options_.eviction.max_size_bytes = 100 * limits::kMiB;
  Reopen();
  std::mutex mutex;
  std::vector<int> acknowledged;
  std::vector<std::vector<int>> acknowledged_at_cut;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int first = 0; first < kWriters; ++first) {
    writers.emplace_back([&, first] {
      for (int i = first; i < kSteps; i += kWriters) {
        Publish(Numbered(i).File("small", Large(absl::StrCat("s", i), 60'000)));
        const std::lock_guard lock(mutex);
        acknowledged.push_back(i);
        if (acknowledged.size() % 20 != 0) continue;
        disk_.CutPower(images_ / absl::StrCat(acknowledged_at_cut.size()));
        acknowledged_at_cut.push_back(acknowledged);
      }
    });
  }
  writers.clear();
  for (size_t cut = 0; cut < acknowledged_at_cut.size(); ++cut) {
    directory_ = images_ / absl::StrCat(cut, "/data");
    Reopen();
    for (const int i : acknowledged_at_cut[cut]) ASSERT_TRUE(Has(Numbered(i)));
    for (int i = 0; i < kSteps; ++i) {
      ASSERT_TRUE(!Has(Numbered(i)) || CanRead(Numbered(i)));
    }
  }
}

}  // namespace
}  // namespace hasrun
