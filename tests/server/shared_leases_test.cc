// Leases among daemons that share a real PostgreSQL index.
#include <array>
#include <thread>

#include "absl/time/clock.h"
#include "server/cache/lease_broker.h"
#include "server/index/postgres/postgres_index.h"
#include "tests/server/postgres_server.h"

namespace hasrun {
namespace {

using Ending = Leases::Ending;
using Standing = Leases::Standing;
using State = Leases::State;

struct Member {
  explicit Member(const std::string& url)
      : index(OpenPostgresIndex({url}).value()) {}

  std::unique_ptr<Index> index;
  Leases leases{absl::Now, Leases::Sharing::kWithPeers};
  LeaseBroker broker{leases, *index->peers()};
};

class Claim {
 public:
  Claim(Member& member, const std::string& user,
        Standing standing = Standing::kNew)
      : leases_(member.leases),
        ticket_(leases_.Join({"a", Hash()}, standing, {user}, [] {})) {}
  ~Claim() { End(Ending::kFailed); }

  // Waits for that news. `about` is its holder followed by its progress.
  bool Hears(State state, absl::string_view about = "") {
    for (int i = 0; i < 60'000; ++i) {
      const std::optional<Leases::News> news = leases_.TakeNews(*ticket_);
      if (!news) absl::SleepFor(absl::Milliseconds(1));
      if (!news) continue;
      const std::string told =
          absl::StrCat(news->holder ? news->holder->user : "",
                       news->progress ? *news->progress : "");
      if (news->state == state && (about.empty() || told == about)) return true;
      if (news->state != State::kWaiting) return false;
    }
    return false;
  }
  void Share(std::string progress) {
    leases_.Share(*ticket_, std::move(progress));
  }
  void End(Ending ending) { leases_.Leave(*ticket_, ending); }

 private:
  Leases& leases_;
  std::shared_ptr<Leases::Ticket> ticket_;
};

class SharedLeasesTest : public testing::Test {
 protected:
  ScratchDirectory scratch_;
  std::string url_ = PostgresServer::Get().Url(scratch_.path());
  std::array<Member, 3> members_{Member(url_), Member(url_), Member(url_)};
};

TEST_F(SharedLeasesTest, WaitersElsewhereHearOfProgressAndOfTheEnd) {
  for (const Ending ending : {Ending::kDone, Ending::kUnstorable}) {
    Claim holder(members_[0], "ann");
    ASSERT_TRUE(holder.Hears(State::kGranted));
    Claim waiter(members_[1], "bob");
    ASSERT_TRUE(waiter.Hears(State::kWaiting, "ann"));
    holder.Share(" has read a file");
    ASSERT_TRUE(waiter.Hears(State::kWaiting, "ann has read a file"));
    holder.End(ending);
    EXPECT_TRUE(waiter.Hears(ending == Ending::kDone ? State::kDone
                                                     : State::kUnstorable));
  }
}

TEST_F(SharedLeasesTest, AReturningHolderTakesItsLeaseAlong) {
  Claim old(members_[0], "ann");
  ASSERT_TRUE(old.Hears(State::kGranted));
  members_[0].leases.StopHandingOver();
  old.End(Ending::kFailed);
  Claim waiter(members_[1], "bob");
  ASSERT_TRUE(waiter.Hears(State::kWaiting, "ann"));
  Claim back(members_[2], "ann again", Standing::kReturningHolder);
  ASSERT_TRUE(waiter.Hears(State::kWaiting, "ann again"));
  back.End(Ending::kFailed);
  EXPECT_TRUE(waiter.Hears(State::kGranted));
}

TEST_F(SharedLeasesTest, ALeaseWhoseReleaseWasLostComesFree) {
  ASSERT_OK(members_[0].index->peers()->BidForLeases(
      {{{"a", Hash()}, LeaseBid::Kind::kTake}}));
  EXPECT_TRUE(Claim(members_[1], "bob").Hears(State::kGranted));
}

TEST_F(SharedLeasesTest, HoldersThatKeepFailingHoldOneAtATime) {
  std::atomic<int> holders = 0;
  std::array<std::jthread, 6> claimants;
  for (size_t i = 0; i < claimants.size(); ++i) {
    claimants[i] = std::jthread([&, i] {
      for (size_t turn = 0; turn < 30; ++turn) {
        Claim claim(members_[(i + turn) % members_.size()], "user");
        ASSERT_TRUE(claim.Hears(State::kGranted));
        EXPECT_EQ(++holders, 1);
        absl::SleepFor(absl::Milliseconds(1));
        --holders;
      }
    });
  }
}

}  // namespace
}  // namespace hasrun
