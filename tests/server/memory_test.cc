// What the daemon remembers in place of asking again.
#include <map>

#include "server/blobs/verifier.h"
#include "server/index/row_cache.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(VerifierTest, NoticesAnyChangeToBytesThatItHasPassed) {
  std::mt19937_64 random = SeededRandom();
  Verifier verifier;
  for (int i = 0; i < 500; ++i) {
    const std::string bytes = "x" + RandomString(random, 5000);
    const Digest digest = Digest::Of(bytes);
    std::string flipped = bytes;
    flipped[random() % bytes.size()] ^= static_cast<char>(1 << random() % 7);
    for (int pass = 0; pass < 2; ++pass) {
      EXPECT_FALSE(verifier.Matches(digest, flipped));
      EXPECT_FALSE(verifier.Matches(digest, bytes.substr(1)));
      EXPECT_TRUE(verifier.Matches(digest, bytes));
    }
    EXPECT_FALSE(verifier.Matches(Digest::Of(flipped), bytes));
  }
}

TEST(RowCacheTest, NeverGivesARowThatHasChanged) {
  std::mt19937_64 random = SeededRandom();
  RowCache cache(4096);
  std::map<Digest, std::string> rows;
  int hits = 0;
  const auto change = [&](const Digest& digest) {
    rows[digest] = RandomString(random, 120);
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
