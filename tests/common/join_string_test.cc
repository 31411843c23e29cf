#include "common/join_string.h"

#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(JoinStringTest, ReadsBackAsWritten) {
  for (const char* address :
       {"a:1", "cache.example.org:7433", "[::1]:65535", "a:1,[::1]:2,c:3"}) {
    for (const auto& pin : {std::optional<Hash>(), {Hash::Of(address)}}) {
      const JoinString join{address, pin, NewSecret("reader")};
      ASSERT_OK_AND_ASSIGN(const auto read, JoinString::Parse(join.ToString()));
      EXPECT_EQ(read.address, address);
      EXPECT_EQ(read.pin, pin);
      EXPECT_EQ(read.secret, join.secret);
      EXPECT_TRUE(read.read_only());
    }
  }
}

TEST(JoinStringTest, DamageNeverDropsThePinNorShowsTheSecret) {
  std::mt19937_64 random = SeededRandom();
  const JoinString join{"cache:7433", Hash::Of("key"), NewSecret("writer")};
  for (int i = 0; i < 20'000; ++i) {
    std::string text = join.ToString();
    text.replace(random() % text.size(), random() % 50,
                 RandomString(random, random() % 3));
    const absl::StatusOr<JoinString> read = JoinString::Parse(text);
    EXPECT_TRUE(!read.ok() || read->pin.has_value()) << text;
    EXPECT_FALSE(absl::StrContains(read.status().message(), "writer-"));
  }
}

TEST(JoinStringTest, AnAddressIsOnlyAHostAndAPort) {
  for (const char* address :
       {"", "a", "7433", ":1", "a:", "a:0", "a:65536", "a:+1", "::1:1", "[]:1",
        "unix:1", "http://a:1", "a b:1", "a/b:1", "a@b:1", "a\x1b:1"}) {
    EXPECT_FALSE(CheckServerAddress(address).ok()) << address;
  }
}

}  // namespace
}  // namespace hasrun
