// test_limits.py has the limits that a daemon can be brought to in a moment.
#include "server/auth/tokens.h"
#include "tests/faults/faulty_disk.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using SlowTokenLimit = StoreFixture;

TEST_F(SlowTokenLimit, TokensPastTheirCountAreRefused) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  FaultyDisk disk(scratch_.path());
  disk.SetHook([](const DiskCall& call) {
    return call.kind == DiskCall::Kind::kSync ? kSkipCall : 0;
  });
  v1::Token record;
  record.set_user("user");
  record.set_role(v1::Token::READER);
  for (int i = 0; i < 100'000; ++i) {
    ASSERT_OK(index().WriteSetting(SettingsTable::kTokens,
                                   Hash::Of(absl::StrCat(i)).bytes(),
                                   record.SerializeAsString()));
  }
  Tokens tokens(index(), absl::Now);
  ASSERT_OK(tokens.Load());
  EXPECT_TRUE(FailsWith(tokens.Add(Hash::Of("one more"), record),
                        kFailedPrecondition, "limit"));
}

}  // namespace
}  // namespace hasrun
