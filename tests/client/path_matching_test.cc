#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/base/subtrees.h"

namespace hasrun {
namespace {

std::string RandomText(std::mt19937& random, const std::string& alphabet) {
  std::string text(random() % 7, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST(Patterns, MatchAsFnmatchDoes) {
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  for (int round = 0; round < 50'000; ++round) {
    const std::string text = RandomText(random, "ab/");
    const std::string pattern = RandomText(random, "aabb//*?[]\\");
    ASSERT_EQ(MatchesPattern(text, pattern),
              fnmatch(pattern.c_str(), text.c_str(), FNM_LEADING_DIR) == 0)
        << text << " against " << pattern;
  }
}

TEST(Subtrees, FindTheOutermostHolder) {
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  // '-' sorts before '/' by its byte.
  const auto path = [&] { return CleanPath(RandomText(random, "a-/")); };
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::string> tops(random() % 6);
    std::ranges::generate(tops, path);
    const std::string asked = path();
    std::string outermost;
    for (const std::string& top : tops) {
      if (IsWithin(asked, top) &&
          (outermost.empty() || IsWithin(outermost, top)))
        outermost = top;
    }
    const Subtrees subtrees(tops);
    const std::string* holder = subtrees.HolderOf(asked);
    ASSERT_EQ(holder == nullptr ? "" : *holder, outermost) << asked;
  }
}

}  // namespace
}  // namespace hasrun
