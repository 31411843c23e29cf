#include "common/text.h"

#include "common/units.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(TextTest, KeepsLettersAndEscapesWhatDrivesATerminal) {
  EXPECT_EQ(Printable("naïve 名前 'x'"), "naïve 名前 'x'");
  EXPECT_EQ(Printable("a\nb\x1b[2J\xff"), "a\\nb\\x1b[2J\\xff");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(Printable("\xc0\xaf"), "\\xc0\\xaf");
  EXPECT_EQ(ValidUtf8("a\n\xff"), "a\n\\xff");
}

TEST(UnitsTest, ReadsSizesAsPeopleTypeThem) {
  for (const char* text : {"500G", "500 GiB", " 500gi ", "512000M"}) {
    EXPECT_EQ(ParseSize(text).value_or(0), uint64_t{500} << 30) << text;
  }
  EXPECT_EQ(ParseSize("1.5 MB").value_or(0), 1'500'000);
  for (const char* text : {"", "G", "-1G", "1,5G", "5 gigs", "1G2", "99999P"}) {
    EXPECT_TRUE(FailsWith(ParseSize(text), absl::StatusCode::kInvalidArgument,
                          "not a size"))
        << text;
  }
}

TEST(UnitsTest, ReadsDurationsAsPeopleTypeThem) {
  for (const char* text : {"36h", "1.5d", "1d12h", "1 day 720 min"}) {
    EXPECT_EQ(ParseDuration(text).value_or(absl::ZeroDuration()),
              absl::Hours(36))
        << text;
  }
  for (const char* text : {"", "30", "-1h", "3 months"}) {
    EXPECT_TRUE(FailsWith(ParseDuration(text),
                          absl::StatusCode::kInvalidArgument, "not a duration"))
        << text;
  }
}

}  // namespace
}  // namespace hasrun
