#include "server/admin/migration.h"

#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "server/backends.h"
#include "server/migrate.h"
#include "tests/cluster/s3_server.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using Facts = std::set<std::string>;

class MigrationTest : public StoreFixture {
 protected:
  MigrationTest() {
    target_.directory = scratch_ / "new";
    target_.backends.bucket = S3Server::Get().OptionsFor(target_.directory);
  }

  EntryId IdOf(const Step& step) { return {"default", step.fingerprint()}; }

  void Fill(int actions = 3) {
    for (const Step& step : {tree_, watched_, pinned_})
      ASSERT_EQ(Publish(step), Outcome::kStored);
    ASSERT_EQ(Publish(tree_, "lab"), Outcome::kStored);
    ASSERT_EQ(
        Publish(Step("watched").File("out", "same").Watch("k2", "late list")),
        Outcome::kAlreadyStored);
    for (const char* bytes : {"one", "two"})
      ASSERT_EQ(Publish(Step("pinned").File("out", bytes)), Outcome::kConflict);
    for (int i = 0; i < actions; ++i) {
      const NewEntry action{.fingerprint = Hash::Of(absl::StrCat(i)),
                            .space = KeySpace::kAction,
                            .encoded = "opaque",
                            .created = absl::FromUnixSeconds(i + 1000),
                            .blobs = {Digest::Of(Large("shared"))}};
      ASSERT_OK(index().AddEntry(In("lab"), action));
    }
    Write(Large("awaits its entry"));
    ASSERT_OK(cache().blobs.HoldForPointers(In(), {Digest::Of("small")}));
    ASSERT_OK(index().RecordUses(
        {{IdOf(tree_), 7, absl::Now(), absl::Now() + absl::Hours(5)}}));
    ASSERT_OK(index().SetPinned({IdOf(pinned_)}, true));
    ASSERT_OK(index().SwapRefs(
        "default", {{std::nullopt, Ref{"model", tree_.fingerprint(), "v"}},
                    {std::nullopt, Ref{"old", std::nullopt, "opaque"}}}));
    ASSERT_OK(index().SwapRefs("refs-only",
                               {{std::nullopt, Ref{"x", std::nullopt, "y"}}}));
    ASSERT_OK(index().WriteSetting(SettingsTable::kTokens, "ada", "token"));
    ASSERT_OK(cache().namespaces.Update("lab", [](NamespaceSettings& settings) {
      settings.quota_bytes = 1 << 30;
    }));
  }

  // All that the open store holds, with its blobs verified.
  Facts Gather(absl::Duration shortest_hold = absl::Hours(1)) {
    Facts facts;
    const auto note = [&](const auto&... parts) {
      facts.insert(absl::CHexEscape(absl::StrCat(parts...)));
    };
    auto& details = dynamic_cast<IndexDetails&>(index());
    EXPECT_OK(index().ScanStats(
        "", std::nullopt, [&](const EntryId& id, const EntryStats& stats) {
          const std::string name =
              absl::StrCat(id.namespace_name, static_cast<int>(id.space),
                           id.fingerprint.ToString(), " ");
          note(name,
               absl::StrJoin({stats.created, stats.last_used, stats.kept_until},
                             " ", absl::StreamFormatter()),
               absl::FormatDuration(stats.cost), " ",
               absl::StrJoin(
                   {stats.size_bytes, stats.hits, stats.names, stats.conflicts},
                   " "),
               stats.pinned ? " pinned" : "");
          EXPECT_OK(index().ReadEntries({id.namespace_name}, id.space,
                                        {id.fingerprint},
                                        [&](const EntryView* view) {
                                          note(name, view->encoded);
                                          return true;
                                        }));
          const EntryLinks links = details.ReadLinks(id).value();
          for (const Digest& blob : links.blobs) note(name, blob.ToString());
          for (const EntryKey& key : links.keys)
            note(name, static_cast<int>(key.role), key.value.ToString());
          for (const auto& [tree, children] : links.trees)
            note(name, tree.ToString(), " ", children.size());
          for (const auto& [list, keys] : links.watches) {
            for (const Hash& key : keys)
              note(name, list.ToString(), key.ToString());
          }
          return true;
        }));
    EXPECT_OK(details.ScanPresentBlobs([&](const PresentBlob& present) {
      EXPECT_OK(cache().blobs.ReadThrough(present.blob));
      for (const auto& [name, until] : present.holds) {
        const absl::Duration left = until - absl::Now();
        note(present.blob.digest.ToString(), name,
             left > absl::Hours(24) ? " lazy"
             : left > shortest_hold ? " held"
                                    : "");
      }
      return true;
    }));
    const auto namespaces = index().ListUsage().value();
    for (const auto& [name, usage] : namespaces) {
      note(name, " ", usage.entries, " ", usage.blobs, " ", usage.size_bytes);
      EXPECT_OK(index().ListRefs(name, "", [&](const Ref& ref) {
        note(ref.name, ref.fingerprint.value_or(Hash()).ToString(), ref.value);
        return true;
      }));
    }
    for (const SettingsTable table :
         {SettingsTable::kNamespaces, SettingsTable::kTokens}) {
      const auto settings = index().ReadSettings(table).value();
      for (const auto& [key, value] : settings) note(key, "=", value);
    }
    return facts;
  }

  absl::Status RunMigration() {
    store_.reset();
    return MigrateStore(directory_, target_);
  }

  void OpenTarget() {
    directory_ = target_.directory;
    backends_ = target_.backends;
    Reopen();
  }

  DaemonOptions target_;
  const Step tree_ =
      Step("tree")
          .Directory("out", {{"a", "small"}, {"b", Large("shared")}})
          .Key(EntryKey::Role::kMade, "made")
          .Cost(absl::Minutes(3));
  const Step watched_ = Step("watched").File("out", "same").Watch("k1", "list");
  const Step pinned_ = Step("pinned").File("out", Large("pinned"));
};

TEST_F(MigrationTest, LosesNothingAndLeavesTheSourceWhole) {
  // More than one batch.
  Fill(520);
  const Facts facts = Gather();
  ASSERT_OK(RunMigration());
  ASSERT_OK(RunMigration());
  Reopen();
  EXPECT_THAT(Gather(), testing::ContainerEq(facts));
  OpenTarget();
  EXPECT_THAT(Gather(), testing::ContainerEq(facts));
  EXPECT_FALSE(std::filesystem::exists(directory_ + "/blobs"));
}

TEST_F(MigrationTest, GoesOnAfterTheSourceHasBeenInUseAgain) {
  Fill();
  ASSERT_OK(RunMigration());
  {
    // As if it had been killed just before its end.
    const DataDirectory directory =
        DataDirectory::Open(target_.directory).value();
    ASSERT_OK(
        OpenIndex(directory, {}, {})
            .value()
            ->WriteSetting(SettingsTable::kMigration, kUnfinishedRow, ""));
  }
  EXPECT_TRUE(FailsWith(Store::Open(target_.directory, {}, target_.backends),
                        kFailedPrecondition, "unfinished"));

  Reopen();
  const Step better =
      Step("pinned").File("out", Large("better")).Replacing(pinned_);
  ASSERT_EQ(Publish(better), Outcome::kStored);
  ASSERT_OK(index().SetPinned({IdOf(better)}, false));
  ASSERT_OK(index().RemoveEntries({{IdOf(watched_)}}, Index::Removing::kAny,
                                  absl::Now()));
  ASSERT_OK(cache().evictor.ExpireHolds(absl::Now() + absl::Minutes(30)));
  ASSERT_OK(index().RecordUses({{IdOf(tree_), 2, absl::Now()}}));
  ASSERT_OK(index().SwapRefs(
      "default", {{Ref{"old", std::nullopt, "opaque"}, std::nullopt}}));
  ASSERT_OK(index().WriteSetting(SettingsTable::kTokens, "ada", std::nullopt));
  // An upload's hold that the source has ended since just runs out.
  const Facts facts = Gather(absl::Hours(2));
  ASSERT_OK(RunMigration());
  OpenTarget();
  EXPECT_THAT(Gather(absl::Hours(2)), testing::ContainerEq(facts));
}

TEST_F(MigrationTest, TakesOverTheSourcesBucketWithoutCopyingIt) {
  backends_ = target_.backends;
  Reopen();
  Fill();
  const Facts facts = Gather();
  const std::string source = directory_;
  const std::vector<std::string> keys = S3Server::Get().Keys(backends_.bucket);
  ASSERT_OK(RunMigration());
  OpenTarget();
  EXPECT_THAT(Gather(), testing::ContainerEq(facts));
  EXPECT_EQ(S3Server::Get().Keys(backends_.bucket), keys);
  EXPECT_TRUE(FailsWith(Store::Open(source, {}, backends_), kFailedPrecondition,
                        "a later copy"));
}

TEST_F(MigrationTest, LeavesOutOnlyWhatWasDamaged) {
  Fill();
  WriteTestFile(FileOf(Large("pinned")), Large("altered"));
  ASSERT_OK(RunMigration());
  Reopen();
  EXPECT_TRUE(Has(pinned_));
  OpenTarget();
  EXPECT_FALSE(Has(pinned_));
  EXPECT_TRUE(Has(tree_) && CanRead(tree_));
}

TEST_F(MigrationTest, RefusesATargetWithResultsOfItsOwn) {
  ASSERT_EQ(Publish(tree_), Outcome::kStored);
  const std::string source = directory_;
  OpenTarget();
  ASSERT_EQ(Publish(pinned_), Outcome::kStored);
  store_.reset();
  EXPECT_TRUE(FailsWith(MigrateStore(source, target_), kFailedPrecondition,
                        "holds results already"));
  Reopen();
  EXPECT_TRUE(CanRead(pinned_));
}

}  // namespace
}  // namespace hasrun
