#include "server/admin/admin.h"

#include <google/protobuf/text_format.h>

#include <filesystem>
#include <thread>

#include "server/restore.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using Role = EntryKey::Role;

class AdminTest : public StoreFixture {
 protected:
  // The request is in Protocol Buffers' text format.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(absl::StatusOr<Response> (*act)(const AdminCall&,
                                                               const Request&),
                               const std::string& text) {
    Request request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    return act({cache(), "default", confined_}, request);
  }

  // The labels of the entries, sorted.
  static std::string Labels(
      const google::protobuf::RepeatedPtrField<v1::EntrySummary>& entries) {
    std::string labels;
    for (const auto& entry : entries) labels += entry.provenance().label();
    std::ranges::sort(labels);
    return labels;
  }
  std::string Evict(const std::string& text) {
    return Labels(Ask(admin::Evict, text).value().first());
  }
  std::string Left() {
    return Labels(Ask(admin::ListSummaries, "selector {all_namespaces: true}")
                      ->entries());
  }

  static Step Labelled(const std::string& name) {
    return Step(name).Label(name).File("out", Large(name));
  }

  bool confined_ = false;
};

TEST_F(AdminTest, EvictsByEverySelectorAndADryRunChangesNothing) {
  Publish(Labelled("a").User("ann").Cost(absl::Seconds(2)));
  Publish(Labelled("b").User("ann").Cost(absl::Seconds(3)));
  Publish(Labelled("c").User("ann"), "other");
  Advance(absl::Hours(2));
  Publish(Labelled("d"));
  Lookup(Step("b"));
  const std::map<std::string, std::string> chosen = {
      {"label: 'd'", "d"},
      {"user: 'ann'", "ab"},
      {"user: 'ann' all_namespaces: true", "abc"},
      {"user: 'ann' label: 'd'", ""},
      {"older_than_seconds: 3600", "ab"},
      {"unused_for_seconds: 3600", "a"},
      {"everything: true", "abd"},
      {absl::StrCat("fingerprints: '",
                    Step("b").fingerprint().ToString().substr(0, 9), "'"),
       "b"}};
  for (const auto& [selector, labels] : chosen) {
    EXPECT_EQ(Evict(absl::StrCat("dry_run: true selector {", selector, "}")),
              labels)
        << selector;
  }
  EXPECT_EQ(Left(), "abcd");
  const auto evicted = Ask(admin::Evict, "selector {user: 'ann'}").value();
  EXPECT_EQ(evicted.duration_micros(), 5'000'000);
  EXPECT_GE(evicted.freed_bytes(), 400'000U);
  EXPECT_EQ(Left(), "cd");
  EXPECT_EQ(Files().size(), 2U);
}

TEST_F(AdminTest, UnclearChoiceEvictsNothing) {
  for (int i = 0; i < 64; ++i) Publish(Step(absl::StrCat(i)));
  const std::string known = Step("0").fingerprint().ToString();
  const auto with = [&](absl::string_view digits) {
    return Ask(admin::Evict, absl::StrCat("selector {fingerprints: ['", known,
                                          "', '", digits, "']}"));
  };
  EXPECT_TRUE(FailsWith(Ask(admin::Evict, ""), kInvalidArgument, "empty"));
  EXPECT_TRUE(FailsWith(with(""), kInvalidArgument));
  EXPECT_TRUE(FailsWith(with(known.substr(0, 1)), kInvalidArgument, "several"));
  EXPECT_TRUE(FailsWith(with("0123456789"), kNotFound, "0123456789"));
  EXPECT_EQ(index().ReadUsage()->entries, 64U);
}

TEST_F(AdminTest, EvictsDownToASizeTheLeastWorthFirst) {
  for (const char* name : {"c", "a", "d", "b"}) {
    Publish(Labelled(name).Cost(absl::Seconds(1 << (4 * (*name - 'a')))));
  }
  EXPECT_EQ(Evict("down_to_bytes: 450000 dry_run: true"), "ab");
  EXPECT_EQ(Evict("down_to_bytes: 450000"), "ab");
  EXPECT_EQ(Evict("down_to_bytes: 0 selector {all_namespaces: true}"), "cd");
}

TEST_F(AdminTest, EvictsAllThatIsDerivedFromABadResult) {
  ASSERT_OK(cache().namespaces.Update("pr", [](NamespaceSettings& settings) {
    settings.read_through = {"default"};
  }));
  Publish(Labelled("a").Key(Role::kMade, "0"));
  Publish(Labelled("b")
              .Key(Role::kUsed, "0")
              .Key(Role::kMade, "1")
              .Key(Role::kMade, ""));
  Publish(Labelled("c").Key(Role::kUsed, "1").Key(Role::kMade, "2"));
  Publish(Labelled("d").Key(Role::kUsed, "2").Key(Role::kMade, "1"));
  Publish(Labelled("e").Key(Role::kUsed, "2"), "pr");
  Publish(Labelled("f").Key(Role::kUsed, "2"), "unrelated");
  Publish(Labelled("g").Key(Role::kUsed, ""));
  ASSERT_OK(Ask(admin::Pin, "pinned: true selector {label: 'c'}"));
  confined_ = true;
  EXPECT_EQ(
      Evict("derived: true dry_run: true force: true selector {label: 'b'}"),
      "bcd");
  confined_ = false;
  EXPECT_EQ(Ask(admin::Evict, "derived: true selector {label: 'b'}")
                ->protected_entries(),
            1U);
  EXPECT_EQ(Left(), "acfg");
}

TEST_F(AdminTest, PinOutlastsARefreshButNotAForcedEviction) {
  Publish(Labelled("a"));
  ASSERT_OK(Ask(admin::Pin, "pinned: true selector {everything: true}"));
  Publish(Labelled("a").Replacing(Step("a")));
  EXPECT_EQ(Evict("selector {pinned: true}"), "");
  EXPECT_EQ(Evict("force: true selector {pinned: true}"), "a");
  Publish(Labelled("a"));
  EXPECT_EQ(Evict("selector {label: 'a'}"), "a");
}

TEST_F(AdminTest, PagesCoverEverythingOnce) {
  for (const char* name : {"a", "b", "c", "d", "e"})
    Publish(Labelled(name), name);
  std::string seen;
  v1::ListSummariesRequest entries;
  entries.mutable_selector()->set_all_namespaces(true);
  entries.set_page_size(2);
  do {
    const auto page = admin::ListSummaries({cache()}, entries).value();
    seen += Labels(page.entries()) + "|";
    entries.set_page_token(page.next_page_token());
  } while (!entries.page_token().empty());
  v1::ListNamespacesRequest names;
  names.set_page_size(3);
  do {
    const auto page = admin::ListNamespaces({cache()}, names).value();
    for (const auto& one : page.namespaces()) seen += one.name();
    seen += "|";
    names.set_page_token(page.next_page_token());
  } while (!names.page_token().empty());
  EXPECT_EQ(seen, "ab|cd|e|abc|de|");
}

TEST_F(AdminTest, CollectsStraysButNotUploadsInProgress) {
  Publish(Labelled("a"));
  Write(Large("held"));
  const std::string bytes = Large("uploading");
  Upload* upload =
      cache()
          .uploads.Begin(In(), Digest::Of(bytes), std::string(16, 'u'), 0)
          .value();
  Await([&] { return !cache().copies.may_have_strays(); });
  const auto stray =
      cache().storage.blob_store.Create({Digest::Of(bytes), 1}).value();
  ASSERT_OK(stray->Commit());
  EXPECT_EQ(Ask(admin::Collect, "")->strays(), 1U);
  EXPECT_EQ(Ask(admin::Collect, "end_holds: true")->blobs(), 1U);
  upload->Hash(bytes);
  ASSERT_OK(upload->Store(bytes));
  ASSERT_OK(cache().uploads.End(*upload, absl::OkStatus()));
  EXPECT_TRUE(HasBlob(bytes) && CanRead(Labelled("a")));
  EXPECT_EQ(Files().size(), 2U);
}

TEST_F(AdminTest, CheckFindsDamageAsDeepAsItIsAskedAndRepairsOnRequest) {
  for (const char* name : {"a", "b"}) Publish(Labelled(name));
  Publish(Labelled("c").Directory("d", {{"x", "child"}}));
  EXPECT_EQ(Ask(admin::Check, "read_fraction: 1")->problems(), 0U);
  std::filesystem::remove(FileOf(Large("a")));
  WriteTestFile(FileOf(Large("b")), Large("altered"));
  EXPECT_EQ(Ask(admin::Check, "")->problems(), 1U);
  EXPECT_EQ(Ask(admin::Check, "read_fraction: 1")->problems(), 2U);
  EXPECT_EQ(Left(), "abc");
  EXPECT_EQ(
      Ask(admin::Check, "read_fraction: 1 repair: true")->withdrawn_entries(),
      2U);
  EXPECT_EQ(Left(), "c");
  EXPECT_EQ(Ask(admin::Check, "read_fraction: 1")->problems(), 0U);
  EXPECT_TRUE(
      FailsWith(Ask(admin::Check, "read_fraction: nan"), kInvalidArgument));
}

TEST_F(AdminTest, CheckFindsAnEntryThatLacksABlob) {
  const Step step = Labelled("a");
  ASSERT_OK(index().AddEntry(
      In(), {.fingerprint = step.fingerprint(),
             .encoded = step.publication().entry.SerializeAsString()}));
  EXPECT_THAT(Ask(admin::Check, "repair: true")->descriptions(),
              testing::ElementsAre(testing::HasSubstr("lacks")));
  EXPECT_FALSE(Has(step));
}

TEST_F(AdminTest, BackupTakenUnderWritesAndEvictionRestoresWhole) {
  options_.eviction.max_size_bytes = 8 * limits::kMiB;
  Reopen();
  Publish(Labelled("a").Directory("d", {{"x", "child"}}));
  ASSERT_OK(Ask(admin::Pin, "pinned: true selector {label: 'a'}"));
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i)
        Publish(Labelled(absl::StrCat(i)));
    });
    Await([&] { return counters().evicted_entries > 0; });
    const auto copied =
        Ask(admin::Backup, absl::StrCat("directory: '", scratch_ / "backup'"));
    ASSERT_OK(copied);
    EXPECT_EQ(copied->damaged_blobs(), 0U);
  }
  EXPECT_TRUE(
      FailsWith(Store::Open(scratch_ / "backup", {}), kFailedPrecondition));
  directory_ = scratch_ / "restored";
  ASSERT_OK(RestoreBackup(scratch_ / "backup", directory_, OldTokens::kDrop));
  options_.eviction = {};
  Reopen();
  const auto checked = Ask(admin::Check, "read_fraction: 1").value();
  EXPECT_GT(checked.entries(), 10U);
  EXPECT_EQ(checked.problems(), 0U);
  EXPECT_EQ(
      Labels(Ask(admin::ListSummaries, "selector {pinned: true}")->entries()),
      "a");
}

TEST_F(AdminTest, BackupLeavesOutDamageAndOverwritesNothing) {
  for (const char* name : {"a", "b"}) Publish(Labelled(name));
  WriteTestFile(FileOf(Large("a")), Large("altered"));
  const std::string request =
      absl::StrCat("directory: '", scratch_ / "backup'");
  const auto copied = Ask(admin::Backup, request).value();
  EXPECT_EQ(copied.entries(), 1U);
  EXPECT_EQ(copied.damaged_blobs(), 1U);
  EXPECT_TRUE(
      FailsWith(Ask(admin::Backup, request), kFailedPrecondition, "empty"));
  EXPECT_TRUE(FailsWith(Ask(admin::Backup, "directory: 'here'"),
                        kInvalidArgument, "absolute"));
  store_.reset();
  EXPECT_TRUE(FailsWith(
      RestoreBackup(scratch_ / "backup", directory_, OldTokens::kDrop),
      kFailedPrecondition, "already"));
  EXPECT_TRUE(
      FailsWith(RestoreBackup(directory_, scratch_ / "new", OldTokens::kDrop),
                kFailedPrecondition, "not a finished"));
}

TEST_F(AdminTest, ResultThatIsEvictedMeanwhileCountsAsUnpinnedButNotAsPinned) {
  const Step step("step");
  // It is asked between choosing an entry and pinning it.
  const auto evict = [&] {
    return !index()
                .RemoveEntries({{{"default", step.fingerprint()}}},
                               Index::Removing::kAny, absl::Now())
                .ok();
  };
  v1::PinRequest request;
  request.mutable_selector()->add_fingerprints(step.fingerprint().ToString());
  for (const bool pinned : {true, false}) {
    Publish(step);
    request.set_pinned(pinned);
    EXPECT_EQ(admin::Pin({cache(), "default", false, evict}, request)
                  .value()
                  .entries(),
              pinned ? 0U : 1U);
  }
}

}  // namespace
}  // namespace hasrun
