// The contract of Index, which every implementation must meet.
#include <set>

#include "server/index/postgres/postgres_index.h"
#include "server/index/rocks_index.h"
#include "tests/server/postgres_server.h"
#include "tests/server/step.h"

namespace hasrun {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using IndexFactory = std::unique_ptr<Index> (*)(const std::string&);

absl::Time At(int seconds) { return absl::FromUnixSeconds(seconds); }
Scope Only(const std::string& name) { return {name, {name}}; }
EntryId Id(absl::string_view step) { return {"a", Hash::Of(step)}; }

class IndexContract : public testing::TestWithParam<IndexFactory> {
 protected:
  void SetUp() override {
    index_.reset();
    index_ = GetParam()(scratch_ / "index");
  }

  Digest Put(const std::string& bytes, const std::string& name = "a",
             int held_until = 100) {
    const Digest digest = Digest::Of(bytes);
    EXPECT_OK(index_->AddBlobs(name, {{digest, bytes}},
                               {At(held_until), At(held_until)},
                               Durability::kDeferred));
    return digest;
  }

  static NewEntry Entry(const std::string& step, std::vector<Digest> blobs,
                        std::vector<TreeChildren> trees = {}) {
    return {.fingerprint = Hash::Of(step),
            .encoded = step,
            .created = At(1),
            .blobs = std::move(blobs),
            .trees = std::move(trees)};
  }

  AddEntryResult Add(const NewEntry& entry, const Scope& scope = Only("a")) {
    return index_->AddEntry(scope, entry).value();
  }

  Removal Remove(const EntryId& id,
                 Index::Removing which = Index::Removing::kAny) {
    return index_->RemoveEntries({{id}}, which, At(2)).value();
  }

  std::string Read(absl::string_view step, const Scope& scope = Only("a"),
                   KeySpace space = KeySpace::kRecipe) {
    std::string found = "unvisited";
    EXPECT_OK(index_->ReadEntries(
        scope.readable, space, {Hash::Of(step)}, [&](const EntryView* entry) {
          found = entry ? std::string(entry->encoded) : "";
          return true;
        }));
    return found;
  }

  std::optional<StoredBlob> Find(const Digest& digest,
                                 const std::string& name = "a") {
    return index_->FindBlobs({name}, {digest}).value()[0];
  }

  void Expire(int seconds) {
    while (index_->ExpireHolds(At(seconds)).value()) {
    }
  }

  void ExpectEmpty() {
    const StoreUsage usage = index_->ReadUsage().value();
    EXPECT_EQ(usage.entries + usage.blobs, 0U);
    EXPECT_EQ(usage.blob_store_bytes + usage.index_bytes, 0U);
    EXPECT_TRUE(index_->ListUsage().value().empty());
  }

  ScratchDirectory scratch_;
  std::unique_ptr<Index> index_;
};

INSTANTIATE_TEST_SUITE_P(RocksDb, IndexContract,
                         testing::Values(+[](const std::string& directory) {
                           return OpenRocksIndex(directory).value();
                         }));

INSTANTIATE_TEST_SUITE_P(
    PostgreSql, IndexContract, testing::Values(+[](const std::string& key) {
      return OpenPostgresIndex({PostgresServer::Get().Url(key)}).value();
    }));

TEST_P(IndexContract, EntryNeedsEveryBlobAndChild) {
  const Digest lost = Digest::Of("lost");
  const Digest child = Put("child", "b");
  const NewEntry entry =
      Entry("step", {Put("here"), lost}, {{Put("tree"), {child}}});
  EXPECT_THAT(Add(entry).missing, testing::UnorderedElementsAre(lost, child));
  EXPECT_EQ(Read("step"), "");
  Put("lost");
  Put("child");
  EXPECT_THAT(Add(entry).missing, IsEmpty());
  SetUp();
  EXPECT_EQ(Read("step"), "step");
}

TEST_P(IndexContract, FirstEntryWinsUnlessItIsReplaced) {
  Add(Entry("step", {Put("old")}));
  NewEntry second = Entry("step", {Put("new")});
  second.encoded = "second";
  EXPECT_EQ(Add(second).existing, "step");
  second.replaces = {second.fingerprint};
  second.hold_replaced_until = At(50);
  EXPECT_EQ(Add(second).existing, std::nullopt);
  EXPECT_EQ(Read("step"), "second");
  Expire(49);
  EXPECT_TRUE(Find(Digest::Of("old")));
  Expire(50);
  EXPECT_FALSE(Find(Digest::Of("old")));
}

TEST_P(IndexContract, AnswersALongBatchInOrderAcrossNamespaces) {
  std::vector<Fingerprint> fingerprints;
  std::string expected;
  for (int i = 0; i < 300; ++i) {
    const std::string step = absl::StrCat(i);
    fingerprints.push_back(Hash::Of(step));
    if (i % 3 == 0) Add(Entry(step, {}), Only("a"));
    if (i % 2 == 0) Add(Entry(step, {}), Only("b"));
    expected += i % 3 == 0 ? "a" + step : i % 2 == 0 ? "b" + step : "-";
  }
  std::string seen;
  ASSERT_OK(index_->ReadEntries(
      {"a", "b"}, KeySpace::kRecipe, fingerprints, [&](const EntryView* entry) {
        seen +=
            entry ? absl::StrCat(entry->namespace_name, entry->encoded) : "-";
        return true;
      }));
  EXPECT_EQ(seen, expected);
}

TEST_P(IndexContract, ActionKeysNeverAnswerForFingerprints) {
  NewEntry action = Entry("step", {});
  action.space = KeySpace::kAction;
  Add(action);
  EXPECT_EQ(Read("step"), "");
  EXPECT_EQ(Read("step", Only("a"), KeySpace::kAction), "step");
}

TEST_P(IndexContract, ChildrenStayUntilTheLastEntryWithTheirTreeGoes) {
  const TreeChildren tree{Put("tree"), {Put("child")}};
  Add(Entry("one", {}, {tree}));
  Add(Entry("two", {}, {tree}));
  Add(Entry("as a file", {tree.tree}));
  EXPECT_EQ(Remove(Id("one")).blobs, 0U);
  EXPECT_EQ(Remove(Id("two")).blobs, 1U);
  EXPECT_FALSE(Find(tree.children[0]));
  EXPECT_EQ(Remove(Id("as a file")).blobs, 1U);
  ExpectEmpty();
}

TEST_P(IndexContract, PresentAnswerHoldsABlobPastItsEntry) {
  const Digest digest = Put("blob");
  Add(Entry("step", {digest}));
  EXPECT_THAT(index_
                  ->HoldBlobs(Only("a"), {Digest::Of("no"), digest},
                              {At(200), At(300)}, Durability::kDeferred)
                  .value(),
              ElementsAre(0));
  Remove(Id("step"));
  Expire(299);
  EXPECT_TRUE(Find(digest));
  Expire(300);
  ExpectEmpty();
}

TEST_P(IndexContract, BytesAreStoredOnceAndCountedInEachNamespace) {
  const Digest digest = Put("shared", "a", 10);
  EXPECT_FALSE(Find(digest, "b"));
  Put("shared", "b", 20);
  EXPECT_EQ(Find(digest, "a"), Find(digest, "b"));
  EXPECT_EQ(index_->ReadUsage()->blobs, 1U);
  EXPECT_EQ(index_->ReadUsage("b")->size_bytes, 6U);
  Expire(10);
  EXPECT_FALSE(Find(digest, "a"));
  EXPECT_THAT(index_->ReadSmallBlobs({Find(digest, "b").value()}).value(),
              ElementsAre("shared"));
}

TEST_P(IndexContract, NewCopyOrphansTheOldAndIsSafeFromItsWithdrawal) {
  const Digest digest = Digest::Of("large");
  const auto add = [&](uint64_t copy_id) {
    return index_
        ->AddBlobs("a", {{digest, "", copy_id}}, {At(9), At(9)},
                   Durability::kSynced)
        .value();
  };
  EXPECT_THAT(add(1), IsEmpty());
  const StoredBlob first = Find(digest).value();
  EXPECT_THAT(add(2), ElementsAre(first));
  EXPECT_EQ(index_->WithdrawBlob(first, At(2))->blobs, 0U);
  EXPECT_EQ(Find(digest).value().copy_id, 2U);
}

TEST_P(IndexContract, PackedCopyCountsAsStoredForTheStoreAndInFullForQuotas) {
  const Digest digest = Digest::Of(std::string(1'000'000, 'a'));
  const auto add = [&](uint64_t copy_id, uint64_t packed_bytes) {
    return index_
        ->AddBlobs("a", {{digest, "", copy_id, packed_bytes}}, {At(9), At(9)},
                   Durability::kSynced)
        .value();
  };
  add(1, 8192);
  SetUp();
  const StoredBlob packed{digest, StoredBlob::Store::kBlobStore, 1, 8192};
  EXPECT_EQ(Find(digest), packed);
  EXPECT_OK(index_->ScanBlobs([&](const StoredBlob& blob) {
    EXPECT_EQ(blob, packed);
    return true;
  }));
  EXPECT_EQ(index_->ReadUsage()->blob_store_bytes, 8192U);
  EXPECT_GE(index_->ReadUsage("a")->size_bytes, digest.size_bytes());
  EXPECT_THAT(add(2, 0), ElementsAre(packed));
  EXPECT_EQ(Find(digest).value().packed_bytes, 0U);
  add(3, 4096);
  EXPECT_EQ(index_->WithdrawBlob(*Find(digest), At(2))->blobs, 1U);
  EXPECT_EQ(index_->ReadUsage()->blob_store_bytes, 0U);
}

TEST_P(IndexContract, PinsAndRefsProtectAndOutlastAWithdrawal) {
  const auto add_both = [&] {
    Add(Entry("pinned", {Put("blob")}));
    Add(Entry("named", {Put("blob")}));
  };
  add_both();
  const Ref ref{"model@1", Hash::Of("named"), "note"};
  ASSERT_OK(index_->SetPinned({Id("pinned")}, true));
  ASSERT_OK(index_->SwapRefs("a", {{.wanted = ref}}));
  EXPECT_TRUE(FailsWith(index_->SwapRefs("a", {{.wanted = ref}}), kAborted));
  ASSERT_OK(index_->WithdrawBlob(Find(Digest::Of("blob")).value(), At(2)));
  EXPECT_EQ(Read("pinned") + Read("named"), "");
  add_both();
  for (const char* step : {"pinned", "named"}) {
    EXPECT_THAT(Remove(Id(step), Index::Removing::kUnprotected).entries,
                IsEmpty());
  }
  std::vector<Ref> refs;
  ASSERT_OK(index_->ListRefs("a", "model", [&](const Ref& found) {
    refs.push_back(found);
    return true;
  }));
  EXPECT_THAT(refs, ElementsAre(ref));
  ASSERT_OK(index_->SwapRefs("a", {{.expected = ref}}));
  EXPECT_THAT(Remove(Id("named"), Index::Removing::kUnprotected).entries,
              ElementsAre(Id("named")));
}

TEST_P(IndexContract, UsesAddUpAndALazyHitKeepsItsEntry) {
  Add(Entry("step", {}));
  ASSERT_OK(index_->RecordUses({{Id("step"), 2, At(9)}, {Id("gone"), 1}}));
  ASSERT_OK(index_->RecordUses({{Id("step"), 1, At(5), At(60)}}));
  const auto stats = index_->ReadStats({Id("step"), Id("gone")}).value();
  EXPECT_EQ(stats[0].value().hits, 3U);
  EXPECT_EQ(stats[0].value().last_used, At(9));
  EXPECT_FALSE(stats[1]);
  EXPECT_THAT(Remove(Id("step"), Index::Removing::kUnprotected).entries,
              IsEmpty());
}

TEST_P(IndexContract, KeepsSettingsApart) {
  ASSERT_OK(index_->WriteSetting(SettingsTable::kTokens, "k", "v"));
  ASSERT_OK(index_->WriteSetting(SettingsTable::kTokens, "gone", "v"));
  ASSERT_OK(index_->WriteSetting(SettingsTable::kTokens, "gone", std::nullopt));
  SetUp();
  EXPECT_THAT(index_->ReadSettings(SettingsTable::kTokens).value(),
              ElementsAre(testing::Pair("k", "v")));
  EXPECT_THAT(index_->ReadSettings(SettingsTable::kNamespaces).value(),
              IsEmpty());
}

TEST_P(IndexContract, RandomChangesKeepEntriesWholeAndLeakNothing) {
  std::mt19937_64 random = SeededRandom();
  const auto any = [&](int count) { return absl::StrCat(random() % count); };
  std::map<EntryId, std::set<Digest>> model;
  for (int turn = 0; turn < 600; ++turn) {
    const std::string name = any(2);
    const std::string step = any(12);
    const EntryId id{name, Hash::Of(step)};
    if (random() % 3 > 0) {
      const std::string tree = any(4);
      NewEntry entry = Entry(
          step, {Put(any(20), name)},
          {{Put(tree, name), {Put("1" + tree, name), Put("common", name)}}});
      entry.keys = {{EntryKey::Role::kWatch, Hash::Of(any(3))}};
      entry.watch_list = entry.blobs[0];
      if (random() % 2 == 0) entry.replaces = {id.fingerprint};
      if (!Add(entry, Only(name)).existing) {
        model[id] = {entry.trees[0].tree, entry.trees[0].children[0],
                     entry.trees[0].children[1]};
      }
      model[id].insert(entry.watch_list);
    } else if (random() % 2 == 0) {
      Remove(id);
      model.erase(id);
      Expire(1000);
    } else if (const auto blob = Find(Digest::Of(any(20)), name)) {
      ASSERT_OK(index_->WithdrawBlob(*blob, At(2)));
      std::erase_if(model, [&](const auto& entry) {
        return entry.second.contains(blob->digest);
      });
    }
    ASSERT_EQ(index_->ReadUsage()->entries, model.size());
    for (const auto& [stored, blobs] : model) {
      const std::vector<Digest> needed(blobs.begin(), blobs.end());
      ASSERT_THAT(index_->FindBlobs({stored.namespace_name}, needed).value(),
                  testing::Each(testing::Ne(std::nullopt)));
    }
  }
  for (const auto& [id, blobs] : model) Remove(id);
  Expire(1000);
  ExpectEmpty();
  EXPECT_THAT(index_->FindWatchLists("0", Hash::Of("0"), 9).value(), IsEmpty());
}

}  // namespace
}  // namespace hasrun
