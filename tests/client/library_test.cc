// libhasrun through its public header, against a real daemon.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "common/join_string.h"
#include "tests/client/library_fixture.h"

namespace hasrun {
namespace {

using Outcome = StepResult::Outcome;

class StepTest : public LibraryTest {
 protected:
  // Doubles the file "in" into "out/twice".
  absl::StatusOr<StepResult> Double(Client& client,
                                    const std::string& workspace) {
    const Step step{Recipe().Add("function", "", "double"), {"in"}, {"out/"}};
    return client.GetOrCompute(step, [&] {
      ++runs_;
      const std::string text = ReadTestFile(scratch_ / workspace + "/in");
      WriteTestFile(scratch_ / workspace + "/out/twice", text + text);
      return absl::OkStatus();
    });
  }

  std::atomic<int> runs_ = 0;
};

TEST_F(StepTest, ASecondWorkspaceGetsTheResultWithoutComputing) {
  for (const auto& [workspace, outcome] :
       {std::pair("a", Outcome::kStored), {"b", Outcome::kHit}}) {
    Client client = ClientIn(workspace);
    WriteTestFile(scratch_ / workspace + "/in", "x");
    ASSERT_OK_AND_ASSIGN(const StepResult result, Double(client, workspace));
    EXPECT_EQ(result.outcome, outcome) << result.reason;
    EXPECT_EQ(ReadTestFile(scratch_ / workspace + "/out/twice"), "xx");
  }
  EXPECT_EQ(runs_, 1);
}

TEST_F(StepTest, AMissNamesTheInputThatChanged) {
  Client client = ClientIn("a");
  WriteTestFile(scratch_ / "a/in", "x");
  ASSERT_OK(Double(client, "a"));
  WriteTestFile(scratch_ / "a/in", "y");
  ASSERT_OK_AND_ASSIGN(const StepResult result, Double(client, "a"));
  EXPECT_THAT(result.reason, testing::HasSubstr("the input 'in' changed"));
}

TEST_F(StepTest, ManyCallersOfOneStepComputeItOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(12);
  for (int i = 0; i < 12; ++i) {
    threads.emplace_back([this, workspace = absl::StrCat("w", i % 6)] {
      Client client = ClientIn(workspace);
      const auto made =
          Open(scratch_ / workspace + "/in", O_WRONLY | O_CREAT | O_EXCL)
              .status();
      EXPECT_TRUE(made.ok() || absl::IsAlreadyExists(made));
      EXPECT_OK(Double(client, workspace));
    });
  }
  threads.clear();
  EXPECT_EQ(runs_, 1);
}

TEST_F(StepTest, AStepNeverWaitsForItself) {
  Client client = ClientIn("a");
  const Step step{Recipe().Add("function", "", "outer")};
  ASSERT_OK(client.GetOrCompute(step, [&] {
    return client.GetOrCompute(step, [] { return absl::OkStatus(); }).status();
  }));
}

TEST_F(StepTest, AFailedComputationPutsTheEarlierOutputBack) {
  Client client = ClientIn("a");
  WriteTestFile(scratch_ / "a/out", "earlier");
  const auto result = client.GetOrCompute({.outputs = {"out"}}, [&] {
    WriteTestFile(scratch_ / "a/out", "half");
    return absl::InternalError("it broke");
  });
  EXPECT_TRUE(FailsWith(result, absl::StatusCode::kInternal, "it broke"));
  EXPECT_EQ(ReadTestFile(scratch_ / "a/out"), "earlier");
}

TEST_F(StepTest, WithTheServerDownItStillComputes) {
  Client client = ClientIn("a", "unix:" + scratch_ / "nobody");
  WriteTestFile(scratch_ / "a/in", "x");
  ASSERT_OK_AND_ASSIGN(const StepResult result, Double(client, "a"));
  EXPECT_EQ(result.outcome, Outcome::kUnstored);
  EXPECT_EQ(runs_, 1);
}

TEST_F(LibraryTest, ATokenIsNotForAnotherServerThatTheCallerNames) {
  const JoinString join{"127.0.0.1:1", std::nullopt, NewSecret("writer")};
  setenv("HASRUN_TOKEN", join.ToString().c_str(), 1);
  EXPECT_OK(Client::Create({scratch_ / "", join.address}));
  EXPECT_TRUE(FailsWith(Client::Create({scratch_ / "", "127.0.0.1:2"}),
                        absl::StatusCode::kInvalidArgument,
                        "is for 127.0.0.1:1"));
  unsetenv("HASRUN_TOKEN");
}

TEST_F(LibraryTest, ConcurrentLookupsEachGetTheirOwnAnswer) {
  Client client = ClientIn("a");
  const auto recipe = [](int number) {
    return Recipe().Add("number", "", absl::StrCat(number));
  };
  for (int even = 0; even < 20; even += 2)
    ASSERT_OK(client.Store(recipe(even), {}));
  std::vector<std::jthread> threads;
  threads.reserve(20);
  for (int number = 0; number < 20; ++number) {
    threads.emplace_back([&, number] {
      for (int round = 0; round < 20; ++round) {
        ASSERT_OK_AND_ASSIGN(const auto entry,
                             client.Lookup(recipe(number).fingerprint()));
        ASSERT_EQ(entry.has_value(), number % 2 == 0);
      }
    });
  }
}

TEST_F(LibraryTest, RandomTreesComeBackOverWhateverStoodThere) {
  std::mt19937_64 random = SeededRandom();
  Client client = ClientIn("a");
  for (int round = 0; round < 12; ++round) {
    const std::string source = absl::StrCat("tree", round);
    ASSERT_OK(MakeDirectories(scratch_ / "a/" + source));
    for (const char* name : {"a", "b/a", "b/b/\xff\n", "c"}) {
      if (random() % 3 == 0) continue;
      const size_t size =
          std::array<size_t, 4>{0, 1, 200'000, 1'100'000}[random() % 4];
      WriteTestFile(absl::StrCat(scratch_ / "a/", source, "/", name,
                                 random() % 4 == 0 ? "/x" : ""),
                    std::string(size, static_cast<char>(random() % 2)));
    }
    ASSERT_OK_AND_ASSIGN(
        const Entry entry,
        client.Store(Recipe().Add("round", source, ""), {source}));
    ASSERT_OK_AND_ASSIGN(const auto displaced,
                         client.Restore(entry.outputs.at(0), "copy"));
    EXPECT_THAT(displaced, testing::IsEmpty());
    ASSERT_OK_AND_ASSIGN(const Output copy, client.Describe("copy"));
    EXPECT_EQ(copy.digest, entry.outputs[0].digest);
  }
}

TEST_F(LibraryTest, AFileIsHashedOnceAndEveryRewriteIsSeen) {
  Client client = ClientIn("a");
  for (char version = 'a'; version < 'k'; ++version) {
    WriteTestFile(scratch_ / "a/f", {&version, 1});
    for (int again = 0; again < 2; ++again) {
      ASSERT_EQ(client.Describe("f").value().digest, Digest::Of({&version, 1}));
    }
  }
  EXPECT_EQ(client.traffic().bytes_hashed, 10);
}

TEST_F(LibraryTest, AWriteThroughAMappingIsSeen) {
  Client client = ClientIn("a");
  WriteTestFile(scratch_ / "a/f", "0");
  ASSERT_OK_AND_ASSIGN(Descriptor file, Open(scratch_ / "a/f", O_RDWR));
  auto* byte = static_cast<char*>(
      mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file.get(), 0));
  ASSERT_OK(file.Close());
  for (const char version : {'1', '2', '3'}) {
    *byte = version;
    EXPECT_EQ(client.Describe("f").value().digest, Digest::Of({&version, 1}));
  }
  munmap(byte, 1);
}

}  // namespace
}  // namespace hasrun
