// The workload against a real hasrund, which gets SIGKILL.
#include <iostream>
#include <optional>

#include "common/files.h"
#include "tests/bench/running_daemon.h"
#include "tests/faults/workload.h"

namespace hasrun {
namespace {

class KillTest : public testing::Test {
 protected:
  void Start() {
    daemon_.emplace(directory_,
                    std::vector<std::string>{"--max-size", "32M",
                                             "--compression", "always"});
    workload_.Resume();
    workload_.Attach({daemon_->address()});
    workload_.Verify();
  }

  void KillUnderLoad() {
    const absl::Duration delay = absl::Microseconds(random_() % 2000);
    workload_.Run({.calls = static_cast<int>(4 + random_() % 30),
                   .delay = delay,
                   .fault = [&] { daemon_.reset(); }});
  }

  std::mt19937_64 random_ = SeededRandom();
  ScratchDirectory scratch_;
  const std::string directory_ = scratch_ / "data";
  Workload workload_{random_(), absl::Now};
  std::optional<RunningDaemon> daemon_;
};

TEST_F(KillTest, LosesNothingAcknowledgedAndLeavesNoHalfResult) {
  for (int kill = 0; kill < Rounds(15, 1000); ++kill) {
    Start();
    ASSERT_THAT(workload_.problems(), testing::IsEmpty()) << "kills: " << kill;
    if (kill % 8 == 7) {
      ASSERT_OK(workload_.Tidy());
    }
    KillUnderLoad();
  }
  Start();
  EXPECT_THAT(workload_.problems(), testing::IsEmpty());
  std::cout << testing::PrintToString(workload_.tally()) << '\n';
  EXPECT_GT(workload_.tally().at("hit"), 0);
  workload_.ExpectNoLeaks(directory_);
}

TEST_F(KillTest, NoticesWhenAKillTakesTheIndexsLogWithIt) {
  for (int kill = 0; kill < 20 && workload_.problems().empty(); ++kill) {
    Start();
    KillUnderLoad();
    const std::string index = directory_ + "/index/";
    const std::vector<std::string> names = ListDirectory(index).value();
    for (const std::string& name : names) {
      if (name.ends_with(".log")) WriteTestFile(index + name, "");
    }
  }
  EXPECT_THAT(workload_.problems(), testing::Not(testing::IsEmpty()));
}

}  // namespace
}  // namespace hasrun
