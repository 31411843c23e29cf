// Staying within the limits.
#include <sys/stat.h>

#include <thread>

#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using limits::kMiB;

Step Sized(const std::string& name, size_t size_bytes = kMiB) {
  return Step(name).File("out", Large(name, size_bytes));
}

void AddPaths(const std::string& directory, std::vector<std::string>& paths) {
  for (const std::string& name :
       ListDirectory(directory).value_or(std::vector<std::string>())) {
    const std::string path = absl::StrCat(directory, "/", name);
    paths.push_back(path);
    AddPaths(path, paths);
  }
}

// As du counts them. All are listed before any is measured, so that files that
// came and went in turn aren't added up.
uint64_t DiskBytes(const std::string& directory) {
  std::vector<std::string> paths;
  AddPaths(directory, paths);
  uint64_t total = 0;
  for (const std::string& path : paths) {
    struct stat status;
    if (stat(path.c_str(), &status) == 0) total += status.st_blocks * 512;
  }
  return total;
}

class EvictionTest : public StoreFixture {
 protected:
  void SetUp() override {
    options_.eviction.max_size_bytes = 16 * kMiB;
    Reopen();
  }

  void Flood(int count, absl::string_view name = "default") {
    for (int i = 0; i < count; ++i) {
      Publish(Sized(absl::StrCat("flood", flooded_++)).Cost(absl::Seconds(1)),
              name);
    }
  }

  void Pin(const Step& step) {
    ASSERT_OK(index().SetPinned({{"default", step.fingerprint()}}, true));
  }

  int flooded_ = 0;
};

TEST_F(EvictionTest, KeepsWhatSavesMostComputePerByte) {
  const Step costly = Sized("costly").Cost(absl::Hours(9));
  const Step tiny = Sized("tiny", 10).Cost(absl::Seconds(5));
  const Step cheap = Sized("cheap").Cost(absl::Milliseconds(1));
  for (const Step& step : {costly, tiny, cheap}) Publish(step);
  Flood(40);
  EXPECT_TRUE(Has(costly) && CanRead(costly) && Has(tiny));
  EXPECT_FALSE(Has(cheap));
}

TEST_F(EvictionTest, EvenCostlyResultsAgeOut) {
  const Step costly = Sized("costly").Cost(absl::Seconds(30));
  Publish(costly);
  Advance(absl::Hours(24 * 365));
  Flood(20);
  EXPECT_FALSE(Has(costly));
}

TEST_F(EvictionTest, LruKeepsWhatWasHitLastWhateverItCost) {
  options_.eviction.policy = EvictionPolicy::kLru;
  Reopen();
  const Step costly = Sized("costly").Cost(absl::Hours(9));
  Publish(Sized("hit"));
  Publish(costly);
  Flood(10);
  Lookup(Sized("hit"));
  Flood(8);
  EXPECT_TRUE(Has(Sized("hit")));
  EXPECT_FALSE(Has(costly));
}

TEST_F(EvictionTest, MaximumAgeCountsFromTheLastHitAndSparesPins) {
  options_.eviction.max_age = absl::Hours(10);
  Reopen();
  for (const char* name : {"unused", "hit", "pinned"}) Publish(Sized(name));
  Pin(Sized("pinned"));
  Advance(absl::Hours(6));
  Lookup(Sized("hit"));
  Advance(absl::Hours(6));
  Await([&] { return Files().size() == 2; });
  EXPECT_TRUE(Has(Sized("hit")) && Has(Sized("pinned")));
}

TEST_F(EvictionTest, PinnedNamedAndHeldStay) {
  const Step named = Sized("named");
  Publish(Sized("pinned"));
  Pin(Sized("pinned"));
  Publish(named);
  ASSERT_OK(index().SwapRefs("default",
                             {{.wanted = Ref{"v1", named.fingerprint()}}}));
  Write(Large("held"));
  Flood(40);
  EXPECT_TRUE(Has(Sized("pinned")) && Has(named) && HasBlob(Large("held")));
}

TEST_F(EvictionTest, StoreFullOfPinsRefusesClearlyAndRecovers) {
  for (const char* name : {"a", "b", "c"}) {
    Publish(Sized(name, 5 * kMiB));
    Pin(Sized(name));
  }
  EXPECT_TRUE(
      FailsWith(TryPublish(Sized("d", 2 * kMiB)), kResourceExhausted, "unpin"));
  EXPECT_TRUE(CanRead(Sized("a", 5 * kMiB)));
  ASSERT_OK(index().SetPinned({{"default", Step("a").fingerprint()}}, false));
  EXPECT_EQ(Publish(Sized("d", 2 * kMiB)), Outcome::kStored);
}

TEST_F(EvictionTest, NothingIsEvictedForAWriteThatCannotFit) {
  Publish(Sized("pinned", 8 * kMiB));
  Pin(Sized("pinned"));
  Flood(4);
  EXPECT_TRUE(FailsWith(TryPublish(Sized("huge", 17 * kMiB)),
                        kResourceExhausted, "--max-size"));
  EXPECT_TRUE(
      FailsWith(TryPublish(Sized("large", 9 * kMiB)), kResourceExhausted));
  EXPECT_EQ(index().ReadUsage()->entries, 5U);
}

TEST_F(EvictionTest, ResultThatNearlyFillsTheStoreStays) {
  const Step step = Sized("s", 15 * kMiB + kMiB / 2);
  Publish(step);
  ASSERT_OK(cache().evictor.MakeRoom());
  EXPECT_TRUE(Has(step));
}

TEST_F(EvictionTest, EvictedResultStaysReadableForWhoeverJustHitIt) {
  const Step cheap = Sized("cheap", 100'000);
  Publish(cheap);
  ASSERT_TRUE(Lookup(cheap));
  // However slow this test is, the hit stays recent.
  Advance(-absl::Minutes(1));
  for (int i = 0; i < 20; ++i) {
    Publish(Sized(absl::StrCat(i)).Cost(absl::Hours(999)));
  }
  ASSERT_FALSE(Has(cheap));
  EXPECT_TRUE(CanRead(cheap));
  Advance(absl::Minutes(2));
  Await([&] { return !CanRead(cheap); });
}

TEST_F(EvictionTest, QuotaEvictsOnlyInItsNamespace) {
  ASSERT_OK(cache().namespaces.Update("pr", [](NamespaceSettings& settings) {
    settings.quota_bytes = 4 * kMiB;
  }));
  Reopen();
  Publish(Sized("cheapest"));
  Flood(20, "pr");
  EXPECT_TRUE(Has(Sized("cheapest")));
  EXPECT_LE(index().ReadUsage("pr")->size_bytes, 4 * kMiB);
  EXPECT_GE(index().ReadUsage("pr")->entries, 2U);
  EXPECT_TRUE(FailsWith(TryPublish(Sized("large", 5 * kMiB), "pr"),
                        kResourceExhausted, "'pr'"));
}

TEST_F(EvictionTest, LoweredLimitIsMetAfterARestartThoughBlobsAreShared) {
  for (int i = 0; i < 60; ++i) {
    Publish(
        Step(absl::StrCat(i)).File("out", Large(absl::StrCat(i / 5), kMiB)));
  }
  options_.eviction.max_size_bytes = 6 * kMiB;
  Reopen();
  Await([&] { return DiskBytes(directory_) <= 6 * kMiB; });
  EXPECT_GE(index().ReadUsage()->entries, 15U);
}

TEST_F(EvictionTest, UnpublishedBlobsAndBrokenUploadsGoWhenTheirTimeIsUp) {
  Write(Large("unpublished"));
  Upload* upload =
      cache()
          .uploads.Begin(In(), Digest::Of(Large("x")), std::string(16, 'u'), 0)
          .value();
  ASSERT_OK(upload->Store("start"));
  ASSERT_OK(cache().uploads.End(*upload, absl::OkStatus()));
  Advance(absl::Minutes(59));
  ASSERT_OK(cache().evictor.MakeRoom());
  EXPECT_EQ(Files().size() + Files("uploads").size(), 2U);
  Advance(absl::Hours(1));
  Await([&] { return Files().empty() && Files("uploads").empty(); });
}

TEST_F(EvictionTest, RoomOfSmallBlobsGoesBackToTheDisk) {
  for (int i = 0; i < 250; ++i) Publish(Sized(absl::StrCat(i), 100'000));
  Await([&] { return DiskBytes(directory_) <= 16 * kMiB; });
  Reopen();
  for (int i = 0; i < 250; ++i) {
    const Step step = Sized(absl::StrCat(i), 100'000);
    ASSERT_EQ(Has(step), CanRead(step));
  }
  EXPECT_GE(index().ReadUsage()->entries, 120U);
}

TEST_F(EvictionTest, LateUnlinkDoesNotHitTheBlobUploadedAgain) {
  const Step step = Sized("s");
  Publish(step);
  const Removal removal =
      index()
          .RemoveEntries({{{"default", step.fingerprint()}}},
                         Index::Removing::kAny, absl::Now())
          .value();
  ASSERT_EQ(removal.orphans.size(), 1U);
  EXPECT_EQ(Publish(step), Outcome::kStored);
  cache().copies.Finish(removal);
  EXPECT_TRUE(CanRead(step));
  EXPECT_EQ(Files().size(), 1U);
}

// Of results with one file each of this size, or trees of them if they are
// small.
class ConstantWrites : public StoreFixture,
                       public testing::WithParamInterface<size_t> {
 protected:
  static Step Numbered(int number) {
    const std::string name = absl::StrCat(number);
    if (GetParam() > 100'000) return Sized(name, GetParam());
    std::map<std::string, std::string> files;
    for (int i = 0; i < 50; ++i) {
      files[absl::StrCat(i)] = Large(absl::StrCat(name, "/", i), GetParam());
    }
    return Step(name).Directory("d", files);
  }
};

INSTANTIATE_TEST_SUITE_P(InFiles, ConstantWrites, testing::Values(600'000));
INSTANTIATE_TEST_SUITE_P(SlowInTheIndex, ConstantWrites, testing::Values(4096));

TEST_P(ConstantWrites, StayWithinFivePercentOfTheLimitAndNoHitLacksABlob) {
  constexpr uint64_t kLimit = 32 * kMiB;
  options_.eviction.max_size_bytes = kLimit;
  Reopen();
  std::atomic<int> next = 0;
  std::atomic<int> hits = 0;
  const auto writing = [&] {
    return counters().bytes_received < 10 * kLimit && !HasFailure();
  };
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      while (writing()) Publish(Numbered(next++));
    });
  }
  threads.emplace_back([&] {
    std::mt19937_64 random = SeededRandom();
    while (writing()) {
      // A few of the results, so that the rest needn't wait for their readers.
      const Step step =
          Numbered((next - static_cast<int>(random() % 200)) / 8 * 8);
      absl::SleepFor(absl::Milliseconds(2));
      if (!Lookup(step)) continue;
      ++hits;
      EXPECT_TRUE(CanRead(step));
    }
  });
  uint64_t peak = 0;
  while (writing()) {
    peak = std::max(peak, DiskBytes(directory_));
    absl::SleepFor(absl::Milliseconds(2));
  }
  threads.clear();
  std::cout << "peak: " << 100.0 * static_cast<double>(peak) / kLimit
            << "% of the limit\n";
  EXPECT_LE(peak, kLimit + kLimit / 20);
  EXPECT_GE(index().ReadUsage()->total_bytes(), kLimit / 2);
  EXPECT_GT(hits, 0);
  EXPECT_EQ(counters().damaged_blobs, 0U);
}

}  // namespace
}  // namespace hasrun
