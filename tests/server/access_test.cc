// What the daemon's tests through its binary can't reach.
#include <set>
#include <thread>

#include "common/join_string.h"
#include "server/auth/tokens.h"
#include "server/metrics/call_metrics.h"
#include "server/rpc/dispatcher.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

class TokensTest : public StoreFixture {
 protected:
  static v1::Token Writer(int64_t expires_unix_seconds = 0) {
    v1::Token token;
    token.set_user("alice");
    token.set_role(v1::Token::WRITER);
    token.set_expires_unix_seconds(expires_unix_seconds);
    return token;
  }
  static bool Any(const v1::Token& /*token*/) { return true; }
};

TEST_F(TokensTest, NobodyMayCallAMethodThatStatesNoRole) {
  const Tokens tokens(index(), options_.clock);
  const Gatekeeper gatekeeper(cache().namespaces, tokens,
                              Gatekeeper::Tcp::kOpenToAll);
  const Method careless{.name = "Careless"};
  EXPECT_TRUE(FailsWith(
      gatekeeper.Identify(grpc::CallbackServerContext(), careless.role),
      absl::StatusCode::kPermissionDenied));
}

TEST_F(TokensTest, KnowingAHashDoesNotAllowChangingItsToken) {
  Tokens tokens(index(), options_.clock);
  ASSERT_OK(tokens.Add(Hash::Of("secret"), Writer()));
  EXPECT_OK(tokens.Add(Hash::Of("secret"), Writer()));
  v1::Token stronger = Writer();
  stronger.set_role(v1::Token::ADMIN);
  EXPECT_FALSE(tokens.Add(Hash::Of("secret"), stronger).ok());
  ASSERT_OK_AND_ASSIGN(const auto found, tokens.Find("secret"));
  EXPECT_EQ(found->record().role(), v1::Token::WRITER);
}

TEST_F(TokensTest, ATokenThatExpiredLongAgoIsForgotten) {
  Tokens tokens(index(), options_.clock);
  ASSERT_OK(tokens.Add(Hash::Of("old"),
                       Writer(absl::ToUnixSeconds(tokens.Now()) + 60)));
  Advance(absl::Hours(24));
  ASSERT_OK(tokens.Add(Hash::Of("new"), Writer()));
  EXPECT_OK(tokens.Find("old"));
  Advance(absl::Hours(24 * 30));
  ASSERT_OK(tokens.Add(Hash::Of("newer"), Writer()));
  EXPECT_FALSE(tokens.Find("old").ok());
  EXPECT_OK(tokens.Find("new"));
}

TEST_F(TokensTest, PagesHoldEachTokenOnce) {
  Tokens tokens(index(), options_.clock);
  std::set<std::string> ids;
  for (int i = 0; i < 10; ++i) {
    ASSERT_OK_AND_ASSIGN(const v1::Token token,
                         tokens.Add(Hash::Of(NewSecret("writer")), Writer()));
    ids.insert(token.id());
  }
  for (auto page = tokens.List("", 3, Any); !page.empty();
       page = tokens.List(page.back().id(), 3, Any)) {
    for (const v1::Token& token : page) EXPECT_EQ(ids.erase(token.id()), 1);
  }
  EXPECT_TRUE(ids.empty());
}

TEST(CallMetricsTest, LosesNoCallBetweenThreads) {
  const auto metrics = std::make_unique<CallMetrics>();
  const auto record = [&] {
    for (int i = 0; i < 10'000; ++i) {
      metrics->Record(i % 2 == 0 ? "Read" : "ReadBatch", absl::StatusCode::kOk,
                      absl::Milliseconds(1));
    }
  };
  std::thread other(record);
  record();
  other.join();
  Scrape scrape;
  metrics->Read(scrape);
  const auto families = std::move(scrape).Finish();
  ASSERT_EQ(families.at(1).metric.size(), 2);
  for (const prometheus::ClientMetric& series : families[1].metric) {
    EXPECT_DOUBLE_EQ(series.histogram.sample_sum, 10);
    for (const auto& bucket : series.histogram.bucket) {
      EXPECT_EQ(bucket.cumulative_count,
                bucket.upper_bound < 1e-3 ? 0 : 10'000);
    }
  }
}

}  // namespace
}  // namespace hasrun
