#include "client/src/local/pointer.h"

#include "common/files.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(PointerTest, StandsInForTheTopmostPartThatIsMissing) {
  const ScratchDirectory scratch;
  std::string topmost = scratch / "d";
  for (int made = 0; made < 6; ++made, topmost += "/d") {
    std::string path = topmost;
    for (int below = 0; below < 9; ++below, path += "/d") {
      EXPECT_EQ(TopmostMissing(path), topmost);
    }
    ASSERT_OK(MakeDirectories(topmost));
  }
  EXPECT_EQ(TopmostMissing("/no such top/a/b"), "/no such top");
}

}  // namespace
}  // namespace hasrun
