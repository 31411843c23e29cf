// The parts of the client that work on text alone.
#include "client/src/base/text_search.h"
#include "client/src/explain/difference.h"
#include "client/src/explain/similarity.h"
#include "client/src/local/pointer.h"
#include "client/src/observe/roots.h"
#include "client/src/observe/variable_search.h"
#include "client/src/observe/watch_list.h"
#include "client/src/step/secrets.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

TEST(TextSearchTest, ChunksGiveTheAnswerOfTheWhole) {
  std::mt19937_64 random = SeededRandom();
  const std::vector<std::string> needles = {"/a/b", "/a/b/a", "b /"};
  for (int round = 0; round < 3000; ++round) {
    std::string text(random() % 30, ' ');
    for (char& c : text) c = "/a/b "[random() % 5];
    TextSearch whole;
    TextSearch chunked;
    for (const std::string& needle : needles) {
      const auto match = needle[0] == '/' ? TextSearch::Match::kAsPath
                                          : TextSearch::Match::kAnywhere;
      whole.Add(needle, match);
      chunked.Add(needle, match);
    }
    whole.Search(text);
    {
      TextSearch::Stream stream(chunked);
      for (size_t at = 0, size = 0; at < text.size(); at += size) {
        size = 1 + random() % 12;
        stream.Feed(text.substr(at, size));
      }
    }
    for (const std::string& needle : needles) {
      ASSERT_EQ(chunked.Found(needle), whole.Found(needle))
          << needle << " in " << text;
    }
  }
}

TEST(RootsTest, EqualEnvironmentsAtOtherPathsReadAlike) {
  const Roots one({"/w"}, {"/home/ann"}, {{"/home/ann/envs/a"}});
  const Roots other({"/x/y"}, {"/home/bo"}, {{"/opt/longer/name/than/that"}});
  EXPECT_EQ(one.Relocate("#!/home/ann/envs/a/bin/python\n/w/src /wide"),
            "#!{$1}/bin/python\n{.}/src /wide");
  EXPECT_EQ(one.Relocate("x\0/home/ann/envs/a/lib\0\0\0\0\0\0\0\0\0\0\0y\0\0"s),
            other.Relocate("x\0/opt/longer/name/than/that/lib\0y\0\0"s));
  EXPECT_EQ(other.PathFor(one.NameFor("/home/ann/envs/a/lib")),
            "/opt/longer/name/than/that/lib");
  EXPECT_EQ(other.PathFor("$2/lib"), std::nullopt);
}

TEST(VariableSearchTest, CountsANameByWhereItStands) {
  const VariableSearch search({"SEED", "OMP_THREADS"});
  const auto finds = [&](absl::string_view text, Mention mention) {
    std::set<std::string> found;
    search.Search(text, mention, found);
    return !found.empty();
  };
  EXPECT_TRUE(finds("the SEED.", Mention::kWord));
  EXPECT_FALSE(finds("SEEDS MY_SEED", Mention::kWord));
  for (const char* code :
       {"$SEED", "${SEED}", "$(SEED)", "env['SEED']", "process.env.SEED"}) {
    EXPECT_TRUE(finds(code, Mention::kInCode)) << code;
  }
  EXPECT_FALSE(finds("the SEED (SEED)", Mention::kInCode));
  EXPECT_TRUE(finds("\0SEED\0"s, Mention::kInProgram));
  EXPECT_TRUE(finds("abcOMP_THREADSdef", Mention::kInProgram));
  EXPECT_FALSE(finds("a SEED b", Mention::kInProgram));
}

TEST(SecretsTest, TellsCredentialsFromLookAlikes) {
  EXPECT_TRUE(IsCredential("HF_TOKEN", "x"));
  EXPECT_TRUE(IsCredential("MY_API_TOKEN", "a1b2c3d4e5"));
  EXPECT_TRUE(IsCredential("DATABASE", "postgres://me:pw@host/db"));
  EXPECT_FALSE(IsCredential("EOS_TOKEN", "<|endoftext|>"));
  EXPECT_FALSE(IsCredential("MAX_TOKENS", "100000000"));
  for (const char* text : {"http://host:80/a@b", "https://me:****@host",
                           "https://me:$PW@host", "ssh://git@host"}) {
    EXPECT_FALSE(HoldsUrlPassword(text)) << text;
  }
}

TEST(WatchListTest, DamagedBytesAreRefusedOrAnotherList) {
  const WatchList list = {{Condition::Kind::kContent, "./a\n\xff"},
                          {Condition::Kind::kEmptyInput, ""}};
  const std::string bytes = EncodeWatchList(list);
  EXPECT_EQ(DecodeWatchList(bytes).value_or(WatchList()), list);
  std::mt19937_64 random = SeededRandom();
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = bytes.substr(0, 1 + random() % bytes.size());
    damaged[random() % damaged.size()] = static_cast<char>(random());
    if (const auto decoded = DecodeWatchList(damaged); decoded.ok()) {
      ASSERT_EQ(EncodeWatchList(*decoded), damaged);
    }
  }
}

TEST(PointerTest, ReadsBackAlsoAfterAnEditorSavedIt) {
  const Pointer pointer{Output::Kind::kTree, Digest::Of("x"), Hash::Of("step"),
                        "sh -c 'a\nb'"};
  std::string windows;
  for (const char c : pointer.Encode())
    windows += c == '\n' ? "\r\n"s : std::string(1, c);
  ASSERT_OK_AND_ASSIGN(const Pointer read, Pointer::Decode(windows));
  EXPECT_EQ(read.Encode(), pointer.Encode());
  EXPECT_FALSE(Pointer::Decode("hasrun pointer 12\n").ok());
}

Recipe CommandLine(const std::vector<std::string>& arguments) {
  Recipe recipe;
  for (size_t i = 0; i < arguments.size(); ++i)
    recipe.Add("argument", absl::StrCat(i), arguments[i]);
  return recipe;
}

TEST(DifferenceTest, AnInsertedArgumentIsOneDifference) {
  EXPECT_EQ(SummarizeDifferences(
                CompareRecipes(CommandLine({"sort", "a", "b"}),
                               CommandLine({"sort", "-r", "a", "b"}))),
            "argument 1 is new: '-r'");
}

TEST(DifferenceTest, NamesTheSettingThatWouldHaveHit) {
  const auto summary = [](const char* kind, const char* name) {
    return SummarizeDifferences(
        CompareRecipes(Recipe().Add(kind, name, Hash::Of("1").ToString()),
                       Recipe().Add(kind, name, Hash::Of("2").ToString())));
  };
  EXPECT_THAT(summary("variable", "RUN_ID"),
              testing::EndsWith("ignore_env = [\"RUN_ID\"]"));
  EXPECT_THAT(summary("file", "/lib/x86_64-linux-gnu/libc.so.6"),
              testing::EndsWith("system = \"release\""));
  EXPECT_EQ(summary("file", "/usr/bin/sort"),
            "the file '/usr/bin/sort' changed");
}

TEST(SimilarityTest, RecipesThatDifferInOneFieldShareAKey) {
  std::mt19937_64 random = SeededRandom();
  const auto share_a_key = [](const Recipe& a, const Recipe& b) {
    const std::vector<Hash> keys = NearKeys(a);
    const std::vector<Hash> others = NearKeys(b);
    return std::find_first_of(keys.begin(), keys.end(), others.begin(),
                              others.end()) != keys.end();
  };
  for (const size_t count : {3, 20, 300}) {
    std::vector<std::string> arguments(count, "x");
    const Recipe first = CommandLine(arguments);
    arguments[random() % count] = "y";
    EXPECT_TRUE(share_a_key(first, CommandLine(arguments))) << count;
    EXPECT_FALSE(
        share_a_key(first, CommandLine(std::vector<std::string>(count, "z"))))
        << count;
  }
}

}  // namespace
}  // namespace hasrun
