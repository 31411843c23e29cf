// The rules of publishing and finding.
#include <thread>

#include "common/encoding.h"
#include "server/cache/entry_rules.h"
#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class CacheTest : public StoreFixture {
 protected:
  std::vector<std::string> Inlined(const Step& step, size_t inline_bytes) {
    std::vector<std::string> sent;
    EXPECT_OK(cache().finder.Lookup(
        In(), {step.fingerprint()}, {inline_bytes},
        [&](absl::string_view, absl::Span<const BlobContent> blobs) {
          for (const BlobContent& blob : blobs) sent.push_back(blob.bytes);
        }));
    return sent;
  }

  std::vector<std::string> Lists(const std::vector<std::string>& keys,
                                 const std::vector<Hash>& skip = {}) {
    std::vector<Hash> hashes;
    hashes.reserve(keys.size());
    for (const std::string& key : keys) hashes.push_back(Hash::Of(key));
    const auto found = cache().finder.FindWatchLists(In(), hashes, skip, 9);
    std::vector<std::string> lists;
    for (const BlobContent& list : found.value()) lists.push_back(list.bytes);
    return lists;
  }

  // The labels of all pages.
  std::string Listed(ListOptions options, absl::string_view name = "default") {
    std::string labels;
    options.page_size = 2;
    do {
      const EntryPage page = cache().finder.List(In(name), options).value();
      EXPECT_LE(page.entries.size(), 2U);
      for (const auto& entry : page.entries)
        labels += entry.provenance().label();
      options.page_token = page.next_page_token;
    } while (!options.page_token.empty());
    return labels;
  }

  void ReadThrough(const std::string& name, const std::string& other) {
    ASSERT_OK(cache().namespaces.Update(name, [&](NamespaceSettings& settings) {
      settings.read_through = {other};
    }));
  }
};

TEST_F(CacheTest, PublishedResultIsAHitAfterARestart) {
  const Step step = Step("s")
                        .File("small", "bytes")
                        .File("large", Large("x"))
                        .File("empty", "")
                        .Directory("d", {{"a", "1"}, {"b", Large("y")}})
                        .Cost(absl::Seconds(3));
  EXPECT_FALSE(Lookup(step));
  EXPECT_EQ(Publish(step), Outcome::kStored);
  Reopen();
  const v1::Entry entry = Lookup(step).value();
  EXPECT_TRUE(CanRead(step));
  EXPECT_GT(entry.provenance().created_unix_micros(), 0);
  EXPECT_EQ(entry.outputs(0).locations(0).store(), v1::Location::INDEX);
  EXPECT_EQ(entry.outputs(1).locations(0).store(), v1::Location::FILE);
  EXPECT_TRUE(Has(step));
  EXPECT_EQ(counters().hits, 1U);
  EXPECT_EQ(counters().saved_micros, 3'000'000U);
}

TEST_F(CacheTest, LaterPublisherIsToldWhetherItsBytesDiffer) {
  Publish(Step("s").File("a", "1").File("b", "2").User("first"));
  EXPECT_EQ(Publish(Step("s").File("b", "2").File("a", "1")),
            Outcome::kAlreadyStored);
  EXPECT_EQ(Publish(Step("s").File("a", "1").File("b", "2").Stdout("more")),
            Outcome::kConflict);
  const Published conflict = TryPublish(Step("s").File("a", "other")).value();
  EXPECT_EQ(conflict.outcome, Outcome::kConflict);
  EXPECT_EQ(conflict.entry.provenance().user(), "first");
  EXPECT_EQ(counters().conflicts, 2U);
}

TEST_F(CacheTest, ReplacedEntryStaysReadableForThoseWhoHitIt) {
  const Step bad = Step("s").File("out", Large("bad"));
  const Step other = Step("other").File("out", "x");
  Publish(bad);
  Publish(other);
  EXPECT_EQ(
      Publish(Step("s").File("out", "good").Replacing(bad).Replacing(other)),
      Outcome::kStored);
  EXPECT_EQ(Lookup(bad).value().outputs(0).digest().size_bytes(), 4U);
  EXPECT_FALSE(Has(other));
  EXPECT_TRUE(CanRead(bad));
}

TEST_F(CacheTest, NamesMissingBlobsUntilAllAreThere) {
  const Step step = Step("s").Directory("d", {{"a", "child"}});
  Publication bare = step.publication();
  bare.blobs.clear();
  for (const size_t expected : {2, 1}) {
    const Published published = cache().publisher.Publish(In(), bare).value();
    ASSERT_EQ(published.outcome, Outcome::kMissingBlobs);
    ASSERT_EQ(published.missing.size(), expected);
    EXPECT_FALSE(Has(step));
    for (const Digest& blob : published.missing) Write(step.blobs().at(blob));
  }
  EXPECT_EQ(cache().publisher.Publish(In(), bare)->outcome, Outcome::kStored);
}

TEST_F(CacheTest, TreeThatLeadsOutsideItselfIsRefused) {
  const auto file = [](absl::string_view path) {
    std::string node = "f";
    AppendString(path, node);
    AppendDigest(Digest(), node);
    return node;
  };
  std::string link = "l";
  AppendString("link", link);
  AppendString("/etc", link);
  for (const std::string& nodes :
       {file(".."), file("../x"), file("/etc/x"), link + file("link/x"),
        file("a") + file("a")}) {
    EXPECT_TRUE(
        FailsWith(TryPublish(Step("s").RawTree("d", "hasrun tree 1\n" + nodes)),
                  kInvalidArgument, "malformed tree"));
  }
  EXPECT_TRUE(
      FailsWith(TryPublish(Step("s").RawTree("d", "")), kInvalidArgument));
  EXPECT_EQ(index().ReadUsage()->blobs, 0U);
}

TEST_F(CacheTest, InlinesStreamsOutputsAndFilesOfTreesWithinTheBudget) {
  const Step step = Step("s")
                        .Stdout("said")
                        .File("large", Large("x"))
                        .File("twin", "said")
                        .Directory("d", {{"a", "child"}, {"b", Large("y")}});
  Publish(step);
  EXPECT_THAT(Inlined(step, 0), IsEmpty());
  EXPECT_THAT(Inlined(step, 4), ElementsAre("said"));
  EXPECT_THAT(Inlined(step, 1000),
              ElementsAre("said", testing::StartsWith("hasrun tree"), "child"));
  EXPECT_EQ(Inlined(step, 1'000'000).size(), 5U);
}

TEST_F(CacheTest, WatchListsAreDistinctAndGoWithTheirLastEntry) {
  Publish(Step("1").Watch("key", "old"));
  Publish(Step("2").Watch("key", "old"));
  Publish(Step("3").Watch("key", "new"));
  Publish(Step("4").Watch("near", "near list"));
  EXPECT_THAT(Lists({"near", "key"}), ElementsAre("near list", "new", "old"));
  EXPECT_THAT(Lists({"key"}, {Hash::Of("new")}), ElementsAre("old"));
  Publish(Step("5").Replacing(Step("1")).Replacing(Step("3")));
  EXPECT_THAT(Lists({"key"}), ElementsAre("old"));
}

TEST_F(CacheTest, LaterPublisherAddsItsWatchListToTheEntry) {
  Publish(Step("s").Watch("key", "first"));
  EXPECT_EQ(Publish(Step("s").Watch("other", "second")),
            Outcome::kAlreadyStored);
  ASSERT_OK(index().ExpireHolds(absl::Now() + absl::Hours(99)));
  EXPECT_THAT(Lists({"key", "other"}), ElementsAre("first", "second"));
  Publish(Step("t").Replacing(Step("s")));
  EXPECT_THAT(Lists({"key", "other"}), IsEmpty());
}

TEST_F(CacheTest, ListsNewestFirstAndByEveryFilter) {
  ReadThrough("pr", "default");
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    Step step = Step(name).Label(name).User(*name < 'c' ? "ann" : "bob");
    if (*name == 'd') step.Key(EntryKey::Role::kMade, "file");
    Publish(step, *name == 'c' ? "pr" : "default");
  }
  EXPECT_EQ(Listed({}), "edba");
  EXPECT_EQ(Listed({}, "pr"), "edcba");
  EXPECT_EQ(Listed({.user = "ann"}), "ba");
  EXPECT_EQ(Listed({.label = "a", .user = "ann"}), "a");
  EXPECT_EQ(Listed({.key = {{EntryKey::Role::kMade, Hash::Of("file")}}}), "d");
  EXPECT_EQ(Listed({.key = {{EntryKey::Role::kUsed, Hash::Of("file")}}}), "");
  EXPECT_EQ(Listed({.fingerprint_prefix =
                        Step("b").fingerprint().ToString().substr(0, 5)}),
            "b");
}

TEST_F(CacheTest, AnotherNamespacesDigestIsNeitherReadProbedNorClaimed) {
  const Step step = Step("s").File("out", Large("secret"));
  const Digest digest = Digest::Of(Large("secret"));
  Publish(step, "theirs");
  EXPECT_FALSE(Has(step));
  EXPECT_TRUE(FailsWith(cache().blobs.Open(In(), digest), kNotFound));
  EXPECT_THAT(cache().blobs.FindMissing(In(), {digest}).value(),
              ElementsAre(0));
  EXPECT_THAT(cache().blobs.Recheck(In(), {digest}).value(), ElementsAre(0));
  EXPECT_FALSE(
      cache().uploads.Query(In(), digest, std::string(16, 'x'))->complete);
  Publication claim = step.publication();
  claim.blobs.clear();
  EXPECT_EQ(cache().publisher.Publish(In(), claim)->missing.size(), 2U);
  EXPECT_EQ(Publish(step), Outcome::kStored);
  EXPECT_EQ(Files().size(), 1U);
  EXPECT_TRUE(CanRead(step, "theirs"));
}

TEST_F(CacheTest, ReadingThroughUsesAnothersResultsAndCannotChangeThem) {
  ReadThrough("pr", "team");
  Reopen();
  const Step trusted = Step("s").Directory("d", {{"a", "trusted"}});
  Publish(trusted, "team");
  EXPECT_TRUE(Has(trusted, "pr") && CanRead(trusted, "pr"));
  Publish(Step("s").File("out", "poison").Replacing(trusted), "pr");
  EXPECT_EQ(Lookup(trusted, "pr").value().outputs(0).name(), "out");
  EXPECT_EQ(Lookup(trusted, "team").value().outputs(0).name(), "d");
  EXPECT_FALSE(HasBlob("poison", "team"));

  const Step borrower = Step("t").Directory("d", {{"a", "trusted"}});
  Publication borrowing = borrower.publication();
  std::erase_if(borrowing.blobs, [&](const ClaimedBlob& blob) {
    return trusted.blobs().contains(blob.digest);
  });
  EXPECT_EQ(cache().publisher.Publish(In("pr"), borrowing)->outcome,
            Outcome::kStored);
  ASSERT_OK(index().RemoveEntries({{{"team", trusted.fingerprint()}}},
                                  Index::Removing::kAny, absl::Now()));
  EXPECT_TRUE(CanRead(borrower, "pr"));
}

TEST_F(CacheTest, HundredWritersAndReadersSeeAWholeResultOrAMiss) {
  std::vector<Step> versions;
  for (int i = 0; i < 50; ++i) {
    const std::string text = absl::StrCat(i);
    versions.push_back(Step("s")
                           .Label(text)
                           .File("a", Large(text))
                           .Directory("d", {{"b", text}}));
    if (i % 2 == 0) versions.back().Replacing(Step("s"));
  }
  std::vector<std::jthread> threads;
  for (const Step& version : versions) {
    threads.emplace_back(
        [&] { EXPECT_NE(Publish(version), Outcome::kMissingBlobs); });
    threads.emplace_back([&] {
      for (int hits = 0; hits < 3; std::this_thread::yield()) {
        const std::optional<v1::Entry> entry = Lookup(Step("s"));
        if (!entry) continue;
        const Step& seen = versions[std::stoi(entry->provenance().label())];
        EXPECT_TRUE(SameResult(*entry, seen.publication().entry));
        EXPECT_TRUE(CanRead(seen));
        ++hits;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(index().ReadUsage()->entries, 1U);
  EXPECT_EQ(counters().damaged_blobs, 0U);
}

}  // namespace
}  // namespace hasrun
