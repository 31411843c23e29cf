#include "hasrun/recipe.h"

#include <map>

#include "tests/support/testing.h"

namespace hasrun {
namespace {

TEST(RecipeTest, MatchesTheDocumentedVectors) {
  EXPECT_EQ(Recipe().fingerprint().ToString(),
            "a25e6a52ccf5a37c477a4e1c5116b1c82ca862e5c78a0d951de1ddfa591f97d2");
  Recipe recipe;
  recipe.Add("parameter", "vocab", "32000").Add("function", "", "tokenize");
  EXPECT_EQ(recipe.fingerprint().ToString(),
            "70c726d1e4ef7b7ec63b31aa41d84a3bd3da38655250cce0dff158c33fe0dc4d");
}

// A tiny alphabet makes many recipes whose bytes differ only in where one
// string ends and the next begins.
TEST(RecipeTest, OnlyEqualRecipesShareAFingerprint) {
  std::mt19937_64 random = SeededRandom();
  const auto word = [&] {
    return std::string(random() % 3, random() % 2 == 0 ? 'a' : '\0');
  };
  std::map<Fingerprint, Recipe> seen;
  for (int i = 0; i < 5000; ++i) {
    Recipe recipe;
    for (size_t n = random() % 4; n > 0; --n)
      recipe.Add(word(), word(), word());
    ASSERT_EQ(seen.emplace(recipe.fingerprint(), recipe).first->second, recipe);
    ASSERT_OK_AND_ASSIGN(const Recipe decoded, Recipe::Decode(recipe.Encode()));
    ASSERT_EQ(decoded, recipe);
    ASSERT_OK(Recipe::Check(recipe.Encode()));
  }
}

TEST(RecipeTest, RefusesEveryOtherSpelling) {
  const std::string header = Recipe().Encode();
  const std::string a =
      Recipe().Add("a", "", "").Encode().substr(header.size());
  const std::string b =
      Recipe().Add("b", "", "").Encode().substr(header.size());
  for (const std::string& bytes :
       {header + b + a, header + a + a, header + a.substr(0, a.size() - 1),
        "hasrun recipe 2\n" + a}) {
    EXPECT_TRUE(FailsWith(Recipe::Decode(bytes),
                          absl::StatusCode::kInvalidArgument,
                          "malformed recipe"));
    EXPECT_EQ(Recipe::Check(bytes), Recipe::Decode(bytes).status());
  }
}

}  // namespace
}  // namespace hasrun
