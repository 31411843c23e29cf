// The fuzzers' seeds and random changes to them, in the ordinary build.
#include "tests/fuzz/parsers.h"

#include "client/src/observe/watch_list.h"
#include "common/encoding.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/tree.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

std::string Mutated(std::string bytes, std::mt19937_64& random) {
  do {
    const size_t at = random() % (bytes.size() + 1);
    const std::string copied =
        bytes.substr(random() % (bytes.size() + 1), random() % 40);
    bytes.replace(
        at, random() % 3,
        random() % 2 == 0 ? RandomString(random, random() % 3) : copied);
  } while (random() % 2 == 0);
  return bytes;
}

// Returns the first input that breaks a promise.
std::optional<std::string> Shake(Parser parser, const std::string& seed,
                                 std::mt19937_64& random) {
  std::string bytes = seed;
  for (int i = 0; i < 1000; ++i, bytes = Mutated(seed, random)) {
    if (absl::IsInternal(TryParser(parser, bytes))) return bytes;
  }
  return std::nullopt;
}

TEST(Parsers, KeepTheirPromisesOnTheCorpusAndNearIt) {
  std::mt19937_64 random = SeededRandom();
  for (const auto& [name, parser] : Parsers()) {
    const std::string directory = absl::StrCat(HASRUN_CORPUS, "/", name, "/");
    ASSERT_OK_AND_ASSIGN(const auto files, ListDirectory(directory));
    int accepted = 0;
    for (const std::string& file : files) {
      const std::string seed = ReadTestFile(directory + file);
      accepted += parser(seed).ok() ? 1 : 0;
      if (const auto bytes = Shake(parser, seed, random)) {
        ADD_FAILURE() << name << ": " << TryParser(parser, *bytes) << " for "
                      << Printable(*bytes);
      }
    }
    EXPECT_GT(accepted, 0) << "no seed of " << name << " is well formed";
  }
}

TEST(Parsers, OneThatEchoesItsInputIsNoticed) {
  std::mt19937_64 random = SeededRandom();
  const Parser echo = [](absl::string_view bytes) {
    return InvalidArgument(bytes, " is wrong");
  };
  EXPECT_TRUE(Shake(echo, "harmless", random));
}

std::string Repeated(std::string item, size_t count) {
  const size_t size_bytes = item.size() * count;
  while (item.size() < size_bytes) item += item;
  item.resize(size_bytes);
  return item;
}

std::string Item(char kind, absl::string_view name) {
  std::string item(1, kind);
  AppendString(name, item);
  return item;
}

TEST(SlowLimits, ATreePastItsCountIsRefused) {
  const std::string nodes = Repeated(Item('d', "a"), limits::kTreeNodes + 1);
  EXPECT_TRUE(FailsWith(Tree::Decode(Tree().Encode() + nodes),
                        absl::StatusCode::kInvalidArgument,
                        "limit of 5000000"));
}

TEST(Limits, AWatchListPastItsCountIsRefused) {
  const std::string full =
      EncodeWatchList({}) + Repeated(Item('c', "a"), kMostConditions);
  EXPECT_OK(DecodeWatchList(full));
  EXPECT_TRUE(FailsWith(DecodeWatchList(full + Item('c', "a")),
                        absl::StatusCode::kInvalidArgument,
                        "limit of 2000000"));
}

}  // namespace
}  // namespace hasrun
