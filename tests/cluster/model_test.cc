// The fault tests' workload against three real daemons on one PostgreSQL and
// one bucket. Each call goes to any of them.
#include <array>
#include <optional>

#include "tests/bench/running_daemon.h"
#include "tests/cluster/s3_server.h"
#include "tests/faults/workload.h"
#include "tests/server/postgres_server.h"

namespace hasrun {
namespace {

using testing::IsEmpty;

class ClusterModelTest : public testing::Test {
 protected:
  // Returns once every daemon serves, and the store has been verified.
  void Recover() {
    std::vector<std::string> addresses;
    for (std::optional<RunningDaemon>& daemon : daemons_) {
      if (!daemon) {
        daemon.emplace(scratch_ / absl::StrCat(addresses.size()),
                       std::vector<std::string>{
                           "--postgres", url_, "--bucket", bucket_.uri,
                           "--max-size", "32M", "--compression", "always"});
      }
      addresses.push_back(daemon->address());
      workload_.Attach({addresses.back()});
      ASSERT_OK(workload_.AwaitRecovery());
    }
    workload_.Attach(addresses);
    workload_.Resume();
    workload_.Verify();
  }

  void UnderLoad(const std::function<void()>& fault) {
    const absl::Duration delay = absl::Microseconds(random_() % 5000);
    workload_.Run({.threads = 8,
                   .calls = static_cast<int>(20 + random_() % 200),
                   .delay = delay,
                   .fault = fault});
  }

  std::mt19937_64 random_ = SeededRandom();
  ScratchDirectory scratch_;
  PostgresServer& postgres_ = PostgresServer::Get();
  const std::string url_ = postgres_.Url(scratch_.path());
  const BucketOptions bucket_ = S3Server::Get().OptionsFor(scratch_.path());
  Workload workload_{random_(), absl::Now};
  std::array<std::optional<RunningDaemon>, 3> daemons_;
};

TEST_F(ClusterModelTest, AnswersAgreeWithTheModelThroughCrashesAndKills) {
  const int rounds = Rounds(6, 100);
  for (int round = 0; round < rounds; ++round) {
    ASSERT_NO_FATAL_FAILURE(Recover());
    ASSERT_THAT(workload_.problems(), IsEmpty()) << "before round " << round;
    // Rarely, since the next change of a quota waits 10 s for the dead.
    if (round % 6 == 2) {
      auto& victim = daemons_[random_() % daemons_.size()];
      UnderLoad([&] { victim.reset(); });
    } else {
      UnderLoad([&] { postgres_.Crash(); });
      postgres_.Start();
    }
  }
  ASSERT_NO_FATAL_FAILURE(Recover());
  EXPECT_THAT(workload_.problems(), IsEmpty());
  workload_.ExpectEveryKindOfEvent();
  workload_.ExpectNothingAfterEviction();
}

TEST_F(ClusterModelTest, NoticesWhenTheDatabaseForgetsItsPins) {
  for (int round = 0; round < 20 && workload_.problems().empty(); ++round) {
    ASSERT_NO_FATAL_FAILURE(Recover());
    workload_.Run({.calls = 100});
    ASSERT_OK(RunSql(url_, "UPDATE hasrun.entry_states SET pinned = false"));
  }
  EXPECT_THAT(workload_.problems(), testing::Not(IsEmpty()));
}

}  // namespace
}  // namespace hasrun
