#include "common/tree.h"

#include "tests/support/testing.h"

namespace hasrun {
namespace {

using Kind = TreeNode::Kind;

Tree Example() {
  return *Tree::Create({{"a", Kind::kDirectory},
                        {"a/run", Kind::kExecutable, Digest::Of("abc")},
                        {"a.link", Kind::kSymlink, {}, "a/run"}});
}

TEST(TreeTest, MatchesTheDocumentedVector) {
  EXPECT_EQ(
      Digest::Of(Example().Encode()).ToString(),
      "6e9542dd1d9bfd37131fc0d2492b433d561d953b9062728cd1fc3d8392e2709c/90");
  ASSERT_OK_AND_ASSIGN(const Tree decoded, Tree::Decode(Example().Encode()));
  EXPECT_EQ(decoded.nodes(), Example().nodes());
}

TEST(TreeTest, RefusesEveryPathThatCouldLeaveTheRoot) {
  const std::vector<std::vector<TreeNode>> trees = {
      {{".."}},
      {{"."}},
      {{""}},
      {{"/etc"}},
      {{"../x"}},
      {{"a", Kind::kDirectory}, {"a/..", Kind::kDirectory}},
      {{"a", Kind::kDirectory}, {"a//b"}},
      {{"a", Kind::kSymlink, {}, "/tmp"}, {"a/x"}},
      {{"a", Kind::kSymlink, {}, "/tmp"}, {"a", Kind::kDirectory}, {"a/x"}},
      {{"a"}, {"a/x"}},
      {{"b"}, {"a"}},
      {{std::string("a\0b", 3)}},
      {{std::string(256, 'a')}},
      {{"a", Kind::kSymlink, {}, ""}},
  };
  for (const std::vector<TreeNode>& nodes : trees) {
    EXPECT_TRUE(
        FailsWith(Tree::Create(nodes), absl::StatusCode::kInvalidArgument))
        << nodes.back().path;
  }
}

TEST(TreeTest, EachTreeHasOneEncoding) {
  std::mt19937_64 random = SeededRandom();
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string bytes = Example().Encode();
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (const absl::StatusOr<Tree> tree = Tree::Decode(bytes); tree.ok()) {
      ASSERT_EQ(tree->Encode(), bytes);
      ++accepted;
    }
  }
  EXPECT_GT(accepted, 0);
}

TEST(TreeTest, RefersToEachChildOnce) {
  const Digest same = Digest::Of("same");
  ASSERT_OK_AND_ASSIGN(const Tree tree,
                       Tree::Create({{"a", Kind::kFile, same},
                                     {"b", Kind::kExecutable, same},
                                     {"empty"}}));
  EXPECT_THAT(tree.Children(), testing::ElementsAre(same));
}

}  // namespace
}  // namespace hasrun
