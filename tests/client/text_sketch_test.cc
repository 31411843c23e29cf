#include "client/src/base/text_sketch.h"

#include "client/src/observe/variable_search.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(TextSketch, NeverRulesOutANameThatASearchFinds) {
  std::mt19937_64 random = SeededRandom();
  const auto pick = [&](absl::string_view from, size_t count) {
    std::string picked;
    while (picked.size() < count) picked += from[random() % from.size()];
    return picked;
  };
  constexpr char kBytes[] = "AAB__a1% $\0";
  size_t found_in_all = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string content =
        pick({kBytes, sizeof(kBytes) - 1 - round % 2}, random() % 200);
    const std::string name = pick("AAB__a1%", 1 + random() % 4);
    std::set<std::string> found;
    VariableSearch({name}).Search(
        content, LooksLikeText(content) ? Mention::kWord : Mention::kInProgram,
        found);
    found_in_all += found.size();
    ASSERT_TRUE(found.empty() || MayMention(SketchText(content), name))
        << name << " in " << content;
  }
  EXPECT_GT(found_in_all, 100);
}

TEST(TextSketch, RulesOutCommonVariablesForATableAndForRandomBytes) {
  std::mt19937_64 random = SeededRandom();
  std::string table = "sample,gene,count\n";
  while (table.size() < 60'000) {
    absl::StrAppend(&table, "S", random() % 500, ",ENSG", random() % 100'000,
                    ",", random() % 1000, "\n");
  }
  for (const std::string& content : {table, RandomString(random, 20'000)}) {
    const std::string sketch = SketchText(content);
    EXPECT_LT(sketch.size(), 900);
    for (const char* name : {"HOME", "LANG", "XDG_CACHE_HOME", "http_proxy"}) {
      EXPECT_FALSE(MayMention(sketch, name)) << name;
    }
  }
  EXPECT_TRUE(MayMention("", "HOME"));
}

}  // namespace
}  // namespace hasrun
