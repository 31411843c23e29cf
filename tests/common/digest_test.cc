#include "hasrun/digest.h"

#include "common/hasher.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

constexpr char kAbc[] =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

TEST(DigestTest, IsWhatSha256sumPrintsAndTheSize) {
  EXPECT_EQ(Digest::Of("abc").ToString(), absl::StrCat(kAbc, "/3"));
  EXPECT_EQ(Digest(), Digest::Of(""));
}

TEST(DigestTest, PiecesHashLikeTheWhole) {
  std::mt19937_64 random = SeededRandom();
  Hasher hasher;
  std::string whole;
  for (int i = 0; i < 200; ++i) {
    const std::string piece = RandomString(random, random() % 150);
    hasher.Update(piece);
    whole += piece;
    ASSERT_EQ(hasher.Finish(), Digest::Of(whole));
    ASSERT_EQ(*Digest::Parse(hasher.Finish().ToString()), hasher.Finish());
  }
}

TEST(DigestTest, RefusesWhatNamesNoBlob) {
  for (const std::string& text :
       {std::string(kAbc), absl::StrCat(kAbc, "/0"), absl::StrCat(kAbc, "/-3"),
        absl::StrCat(kAbc, "/99999999999999999"), std::string("abc/3"),
        absl::StrCat(Digest().hash().ToString(), "/1")}) {
    EXPECT_TRUE(
        FailsWith(Digest::Parse(text), absl::StatusCode::kInvalidArgument))
        << text;
  }
}

}  // namespace
}  // namespace hasrun
