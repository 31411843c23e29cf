// What the daemon remembers in place of asking again.
#include <map>

#include "server/cache/hot_blobs.h"
#include "server/index/row_cache.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

TEST(HotBlobsTest, KeepsTheLatestWithinItsMemory) {
  constexpr uint64_t kMemoryBytes = 1'000'000;
  std::mt19937_64 random = SeededRandom();
  HotBlobs hot(kMemoryBytes);
  std::vector<std::string> blobs(2000);
  for (std::string& bytes : blobs) {
    bytes = RandomString(random, 1 + random() % 5000);
    hot.Keep(Digest::Of(bytes), bytes);
    ASSERT_EQ(hot.Find(Digest::Of(bytes)), bytes);
  }
  uint64_t kept_bytes = 0;
  for (const std::string& bytes : blobs) {
    const auto found = hot.Find(Digest::Of(bytes));
    ASSERT_EQ(found.value_or(bytes), bytes);
    kept_bytes += found.value_or("").size();
  }
  EXPECT_LE(kept_bytes, kMemoryBytes);
  EXPECT_GT(kept_bytes, kMemoryBytes / 2);
}

using HotReadTest = StoreFixture;

TEST_F(HotReadTest, ABlobInMemoryIsOnlyForThoseWhoHaveItInTheIndex) {
  const Step step = Step("step").File("out", "secret");
  Publish(step);
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(HasBlob("secret"));
  EXPECT_FALSE(HasBlob("secret", "other"));
  ASSERT_OK(index().RemoveEntries({{{"default", step.fingerprint()}}},
                                  Index::Removing::kAny,
                                  absl::InfiniteFuture()));
  EXPECT_FALSE(HasBlob("secret"));
}

TEST(RowCacheTest, NeverGivesARowThatHasChanged) {
  std::mt19937_64 random = SeededRandom();
  RowCache cache(4096);
  std::map<Digest, std::string> rows;
  int hits = 0;
  const auto change = [&](const Digest& digest) {
    rows[digest] = RandomString(random, random() % 120);
    cache.Forget(digest);
  };
  for (int i = 0; i < 20'000; ++i) {
    const Digest digest = Digest::Of(absl::StrCat(random() % 60));
    if (random() % 10 == 0) change(digest);
    RowCache::Row row;
    const auto version = cache.Find(digest, row);
    if (!version) {
      ++hits;
      ASSERT_EQ(row.bytes(), rows[digest]);
      continue;
    }
    const std::string read = rows[digest];
    // A writer gets between the read and its keeping.
    if (random() % 4 == 0) change(digest);
    cache.Keep(digest, *version, read);
  }
  EXPECT_GT(hits, 2000);
}

}  // namespace
}  // namespace hasrun
