// Refs, and the searches by key behind explain, lineage and conflicts.
#include <thread>

#include "tests/server/store_fixture.h"

namespace hasrun {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class RefsTest : public StoreFixture {
 protected:
  using IfBound = Refs::IfBound;
  static constexpr auto kNames = v1::Ref::NAMES;
  static constexpr auto kObjects = v1::Ref::OBJECTS;
  static constexpr auto kHashes = v1::Ref::HASHES;

  static v1::Ref To(const std::string& name, const Step& step) {
    v1::Ref ref;
    ref.set_name(name);
    ref.set_fingerprint(std::string(step.fingerprint().bytes()));
    return ref;
  }
  static v1::Ref ToBytes(const std::string& name, const std::string& bytes) {
    v1::Ref ref;
    ref.set_name(name);
    *ref.mutable_digest() = MessageOf(Digest::Of(bytes));
    return ref;
  }

  // Whether the name stands for that target afterwards.
  bool Set(v1::Ref::Space space, const v1::Ref& ref,
           IfBound if_bound = IfBound::kRefuse,
           absl::string_view name = "default") {
    const v1::Ref standing =
        cache().refs.Set(In(name), space, {ref}, if_bound).value().at(0);
    return standing.fingerprint() == ref.fingerprint() &&
           standing.digest().sha256() == ref.digest().sha256();
  }

  std::vector<std::string> Names(v1::Ref::Space space,
                                 const std::string& prefix = "",
                                 absl::string_view name = "default") {
    std::vector<std::string> names;
    Refs::Page page;
    do {
      page = cache()
                 .refs.List(In(name), space, prefix, page.next_page_token)
                 .value();
      for (const v1::Ref& ref : page.refs) names.push_back(ref.name());
    } while (!page.next_page_token.empty());
    return names;
  }

  // As eviction would. Returns whether it went.
  bool Evict(const Step& step) {
    return !index()
                .RemoveEntries({{{"default", step.fingerprint()}}},
                               Index::Removing::kUnprotected,
                               cache().storage.Now())
                .value()
                .entries.empty();
  }

  void Sweep() {
    ASSERT_OK(cache().refs.Sweep([] { return false; }));
  }

  void ReadThroughToDefault(const std::string& name) {
    ASSERT_OK(cache().namespaces.Update(name, [](NamespaceSettings& settings) {
      settings.read_through = {"default"};
    }));
  }

  const Step old_ = Step("old").File("out", "old bytes");
  const Step new_ = Step("new").File("out", "new bytes");
};

TEST_F(RefsTest, ANameMovesOnlyByForceAndProtectsOnlyItsEntry) {
  Publish(old_);
  Publish(new_);
  EXPECT_TRUE(Set(kNames, To("model@1", old_)));
  EXPECT_TRUE(Set(kNames, To("model@1", old_)));
  Reopen();
  EXPECT_FALSE(Set(kNames, To("model@1", new_)));
  EXPECT_FALSE(Evict(old_));
  EXPECT_TRUE(Set(kNames, To("model@1", new_), IfBound::kReplace));
  EXPECT_TRUE(Evict(old_));
  EXPECT_FALSE(Evict(new_));
  EXPECT_THAT(
      cache().refs.Delete(In(), kNames, {"model@1", "no@1", "model@1"}).value(),
      ElementsAre(true, false, true));
  EXPECT_TRUE(Evict(new_));
  EXPECT_EQ(index().ReadUsage("default")->size_bytes, 0);
}

TEST_F(RefsTest, OfThoseWhoSetANameAtOnceExactlyOneWins) {
  std::atomic<int> winners = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(16);
    for (int i = 0; i < 16; ++i) {
      threads.emplace_back([&, i] {
        if (Set(kNames, To("model@1", Step(absl::StrCat(i))))) ++winners;
      });
    }
  }
  EXPECT_EQ(winners, 1);
}

TEST_F(RefsTest, ANamespaceSeesNamesThatItReadsThroughToButChangesNone) {
  ReadThroughToDefault("pr");
  Set(kNames, To("model@1", old_));
  EXPECT_THAT(Names(kNames, "", "other"), IsEmpty());
  EXPECT_FALSE(Set(kNames, To("model@1", new_), IfBound::kRefuse, "pr"));
  EXPECT_THAT(cache().refs.Delete(In("pr"), kNames, {"model@1"}).value(),
              ElementsAre(false));
  EXPECT_TRUE(Set(kNames, To("model@1", new_), IfBound::kReplace, "pr"));
  EXPECT_THAT(Names(kNames, "", "pr"), ElementsAre("model@1"));
  EXPECT_TRUE(Set(kNames, To("model@1", old_)));
}

TEST_F(RefsTest, ListsPageByPrefixWithinOneSpace) {
  std::vector<std::string> names;
  for (int batch = 0; batch < 3; ++batch) {
    std::vector<v1::Ref> refs;
    for (int i = 0; i < 900; ++i) {
      names.push_back(absl::StrCat("b@", 10'000 + names.size()));
      refs.push_back(To(names.back(), old_));
    }
    ASSERT_OK(cache().refs.Set(In(), kNames, refs, IfBound::kRefuse));
  }
  Set(kNames, To("a@1", old_));
  Set(kNames, To("c@1", old_));
  Set(kObjects, ToBytes("b@object", "bytes"));
  EXPECT_EQ(Names(kNames, "b@"), names);
  EXPECT_THAT(Names(kObjects), ElementsAre("b@object"));
}

TEST_F(RefsTest, AToolsHashLastsNoLongerThanWhatItNames) {
  Publish(old_);
  Set(kHashes, To("entry", old_));
  Set(kHashes, ToBytes("blob", "old bytes"));
  Advance(absl::Hours(48));
  Sweep();
  EXPECT_THAT(Names(kHashes), ElementsAre("blob", "entry"));
  EXPECT_TRUE(Evict(old_));
  EXPECT_THAT(Names(kHashes), IsEmpty());
  Sweep();
  EXPECT_EQ(index().ReadUsage("default")->size_bytes, 0);
}

TEST_F(RefsTest, AnObjectsDigestLastsWhileAnEntryUsesItOr90Days) {
  Publish(Step("reader").Key(EntryKey::Role::kUsed, "used"));
  Set(kObjects, ToBytes("a", "used"));
  Set(kObjects, ToBytes("b", "unused"));
  Advance(absl::Hours(89 * 24));
  Sweep();
  EXPECT_THAT(Names(kObjects), ElementsAre("a", "b"));
  Advance(absl::Hours(2 * 24));
  Sweep();
  EXPECT_THAT(Names(kObjects), ElementsAre("a"));
}

TEST_F(RefsTest, AMalformedRefFailsItsWholeBatch) {
  for (const v1::Ref& bad :
       {To("no-version", old_), To("@1", old_), To("a@", old_),
        To("a b@1", old_), To("a\x1b@1", old_), To("good@1", new_),
        To(std::string(2000, 'a') + "@1", old_), ToBytes("a@1", "bytes")}) {
    EXPECT_TRUE(
        FailsWith(cache().refs.Set(In(), kNames, {To("good@1", old_), bad},
                                   IfBound::kRefuse),
                  kInvalidArgument, "the ref"));
  }
  EXPECT_THAT(Names(kNames), IsEmpty());
}

TEST_F(RefsTest, ASearchGivesEachEntryOnceInTheOrderOfItsKeys) {
  constexpr auto kSimilar = EntryKey::Role::kSimilar;
  const Step near = Step("near").Key(kSimilar, "close").Key(kSimilar, "loose");
  Publish(near);
  for (int i = 0; i < 10; ++i) {
    Publish(Step(absl::StrCat("far", i)).Key(kSimilar, "loose"));
  }
  const auto search = [&](size_t limit, size_t per_key, const char* name) {
    return cache()
        .finder
        .Search(In(name),
                {Hash::Of("none"), Hash::Of("close"), Hash::Of("loose")},
                {kSimilar, limit, per_key})
        .value();
  };
  const SearchResult all = search(100, 100, "default");
  ASSERT_THAT(all.entries, SizeIs(11));
  EXPECT_EQ(all.entries[0].recipe().sha256(), near.fingerprint().bytes());
  EXPECT_THAT(all.positions,
              ElementsAre(IsEmpty(), ElementsAre(0), SizeIs(11)));
  EXPECT_THAT(search(4, 100, "default").entries, SizeIs(4));
  EXPECT_THAT(search(100, 2, "default").positions[2], SizeIs(2));
  EXPECT_THAT(search(100, 100, "other").entries, IsEmpty());
}

TEST_F(RefsTest, ConflictsAreCountedForEachEntryAndGoWithIt) {
  const auto conflicts = [&] {
    std::vector<uint64_t> counts;
    const EntryPage page =
        cache()
            .finder.List(In(), {.key = kConflictKey, .page_size = 9})
            .value();
    for (const v1::Entry& entry : page.entries) {
      counts.push_back(entry.conflicts());
    }
    return counts;
  };
  Publish(old_);
  Publish(new_);
  Publish(new_);
  EXPECT_THAT(conflicts(), IsEmpty());
  Publish(Step("old").File("out", "other"));
  Publish(Step("old").File("out", "yet other"));
  Reopen();
  EXPECT_THAT(conflicts(), ElementsAre(2));
  Publish(Step("old").File("out", "other").Replacing(old_));
  EXPECT_THAT(conflicts(), IsEmpty());
}

}  // namespace
}  // namespace hasrun
