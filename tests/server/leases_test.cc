// Leases over real gRPC.
#include <algorithm>

#include "absl/time/clock.h"
#include "hasrun/v1/cache.grpc.pb.h"
#include "hasrun/v1/leases.grpc.pb.h"
#include "proto/grpc_status.h"
#include "server/cache/cache.h"
#include "tests/server/daemon_fixture.h"

namespace hasrun {
namespace {

using Claim = v1::LeaseRequest::Claim;
using LeaseNews = v1::LeaseResponse;

class LeaseCall {
 public:
  LeaseCall(const std::shared_ptr<grpc::Channel>& channel, const Claim& claim) {
    context_.set_deadline(absl::ToChronoTime(absl::Now() + absl::Minutes(1)));
    stream_ = v1::Leases::Stub(channel).Lease(&context_);
    v1::LeaseRequest request;
    *request.mutable_claim() = claim;
    stream_->Write(request);
  }
  ~LeaseCall() { Die(); }

  // Such as "WAITING for ann: progress", or the code that the call ended with.
  std::string Next() {
    LeaseNews news;
    if (!stream_->Read(&news)) {
      return absl::StatusCodeToString(FromGrpc(stream_->Finish()).code());
    }
    std::string text = LeaseNews::State_Name(news.state());
    if (news.state() == LeaseNews::WAITING && news.has_holder()) {
      text += " for " + news.holder().user();
    }
    return news.progress().empty() ? text : text + ": " + news.progress();
  }

  void Share(const std::string& progress) {
    v1::LeaseRequest request;
    request.set_progress(progress);
    stream_->Write(request);
  }

  void End(v1::LeaseRequest::Ending ending) {
    v1::LeaseRequest request;
    request.set_ending(ending);
    stream_->Write(request);
    EXPECT_EQ(Next(), "OK");
  }

  void Die() { context_.TryCancel(); }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::LeaseRequest, LeaseNews>>
      stream_;
};

class LeasesTest : public DaemonFixture {
 protected:
  // Checks the first answer.
  std::unique_ptr<LeaseCall> Join(const std::string& user,
                                  const std::string& answer,
                                  Claim::Standing standing = Claim::NEW) {
    Claim claim = claim_;
    claim.set_standing(standing);
    claim.mutable_claimant()->set_user(user);
    auto call = std::make_unique<LeaseCall>(channel_, claim);
    EXPECT_EQ(call->Next(), answer) << user;
    return call;
  }

  Claim claim_ = [] {
    Claim claim;
    claim.set_key(std::string(Hash::Of("step").bytes()));
    return claim;
  }();
};

TEST_F(LeasesTest, AResultOrAnUnstorableRunWakesAllWaiters) {
  for (const auto ending :
       {v1::LeaseRequest::DONE, v1::LeaseRequest::UNSTORABLE}) {
    const auto holder = Join("a", "GRANTED");
    const auto first = Join("b", "WAITING for a");
    const auto second = Join("c", "WAITING for a");
    holder->End(ending);
    for (LeaseCall* waiter : {first.get(), second.get()}) {
      EXPECT_EQ(waiter->Next(), v1::LeaseRequest::Ending_Name(ending));
      EXPECT_EQ(waiter->Next(), "OK");
    }
  }
  EXPECT_EQ(daemon_->cache().leases.totals().spared, 2);
}

TEST_F(LeasesTest, AHolderThatFailsOrDiesHandsOverToTheFirstWaiter) {
  const auto a = Join("a", "GRANTED");
  const auto b = Join("b", "WAITING for a");
  const auto c = Join("c", "WAITING for a");
  const auto d = Join("d", "WAITING for a");
  a->End(v1::LeaseRequest::FAILED);
  EXPECT_EQ(b->Next(), "GRANTED");
  EXPECT_EQ(c->Next(), "WAITING for b");
  EXPECT_EQ(d->Next(), "WAITING for b");
  b->Die();
  EXPECT_EQ(c->Next(), "GRANTED");
  EXPECT_EQ(d->Next(), "WAITING for c");
}

TEST_F(LeasesTest, KeysAndNamespacesHaveTheirOwnLeases) {
  const auto first = Join("a", "GRANTED");
  claim_.set_namespace_name("other");
  const auto second = Join("b", "GRANTED");
  claim_.set_key(std::string(Hash::Of("another step").bytes()));
  Join("c", "GRANTED");
}

TEST_F(LeasesTest, WaitersGetTheHoldersLatestProgressAndNobodyElses) {
  const auto a = Join("a", "GRANTED");
  const auto b = Join("b", "WAITING for a");
  a->Share("one");
  EXPECT_EQ(b->Next(), "WAITING for a: one");
  a->Share("two");
  EXPECT_EQ(b->Next(), "WAITING for a: two");
  const auto intruder = Join("x", "WAITING for a: two");
  intruder->Share("other");
  intruder->End(v1::LeaseRequest::DONE);
  const auto c = Join("c", "WAITING for a: two");
  a->Die();
  EXPECT_EQ(c->Next(), "WAITING for b");
}

TEST_F(LeasesTest, AReturningWaiterLeavesTheLeaseToItsReturningHolder) {
  const auto waiter = Join("b", "WAITING", Claim::RETURNING_WAITER);
  const auto holder = Join("a", "GRANTED", Claim::RETURNING_HOLDER);
  EXPECT_EQ(waiter->Next(), "WAITING for a");
  holder->Die();
  EXPECT_EQ(waiter->Next(), "GRANTED");
}

TEST_F(LeasesTest, AHolderThatReturnsLateStillSparesTheWaiters) {
  const auto newcomer = Join("b", "GRANTED");
  const auto waiter = Join("c", "WAITING for b");
  const auto returned = Join("a", "GRANTED", Claim::RETURNING_HOLDER);
  newcomer->Die();
  EXPECT_EQ(waiter->Next(), "WAITING for a");
  returned->End(v1::LeaseRequest::DONE);
  EXPECT_EQ(waiter->Next(), "DONE");
}

TEST_F(LeasesTest, StoppingNeitherWaitsForLeasesNorHandsThemOver) {
  const auto holder = Join("a", "GRANTED");
  std::vector<std::unique_ptr<LeaseCall>> waiters(50);
  for (auto& waiter : waiters) waiter = Join("b", "WAITING for a");
  EXPECT_EQ(daemon_->IdleTime(), absl::ZeroDuration());
  const absl::Time start = absl::Now();
  daemon_.reset();
  // A drain that waited for them would take its whole 10 s.
  EXPECT_LT(absl::Now() - start, absl::Seconds(9));
  for (auto& waiter : waiters) {
    EXPECT_THAT(waiter->Next(), testing::AnyOf("UNAVAILABLE", "CANCELLED"));
  }
}

TEST_F(LeasesTest, LeasesHaveTheirOwnLimit) {
  Start({.max_calls = 1, .max_streams = 1, .max_leases = 3});
  const auto a = Join("a", "GRANTED");
  const auto b = Join("b", "WAITING for a");
  const auto c = Join("c", "WAITING for a");
  Join("d", "UNAVAILABLE");
  grpc::ClientContext context;
  v1::LookupResponse response;
  EXPECT_OK(
      FromGrpc(v1::Cache::Stub(channel_).Lookup(&context, {}, &response)));
}

TEST_F(LeasesTest, MalformedMessagesAreRefusedAndFreeTheLease) {
  const auto holder = Join("a", "GRANTED");
  const auto waiter = Join("b", "WAITING for a");
  holder->Share(std::string(limits::kLeaseProgressBytes + 1, 'x'));
  EXPECT_EQ(holder->Next(), "INVALID_ARGUMENT");
  EXPECT_EQ(waiter->Next(), "GRANTED");
  claim_.set_key("short");
  Join("c", "INVALID_ARGUMENT");
}

TEST(LeaseTable, WhoeverComesAndGoesExactlyOneHoldsAWantedLease) {
  std::mt19937_64 random = SeededRandom();
  Leases leases(absl::Now, Leases::Sharing::kAlone);
  struct Party {
    std::shared_ptr<Leases::Ticket> ticket;
    Leases::State state = Leases::State::kWaiting;
    bool woken = true;
  };
  std::list<Party> parties;
  for (int i = 0; i < 5000; ++i) {
    if (parties.empty() || random() % 3 != 0) {
      Party& party = parties.emplace_back();
      party.ticket = leases.Join({"", Hash()}, Leases::Standing::kNew, {},
                                 [&party] { party.woken = true; });
    } else {
      const auto leaver = std::next(
          parties.begin(), static_cast<int64_t>(random() % parties.size()));
      leases.Leave(*leaver->ticket,
                   static_cast<Leases::Ending>(1 + random() % 3));
      parties.erase(leaver);
    }
    for (Party& party : parties) {
      if (!std::exchange(party.woken, false)) continue;
      party.state = leases.TakeNews(*party.ticket).value().state;
    }
    std::erase_if(parties, [](const Party& party) {
      return party.state > Leases::State::kGranted;
    });
    ASSERT_EQ(
        std::ranges::count(parties, Leases::State::kGranted, &Party::state),
        parties.empty() ? 0 : 1);
    const Leases::Totals totals = leases.totals();
    ASSERT_EQ(totals.holders + totals.waiters, parties.size());
  }
}

}  // namespace
}  // namespace hasrun
