// What the PostgreSQL index must do beyond the contract in index_test.cc.
#include "server/index/postgres/postgres_index.h"

#include <set>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "server/index/packing.h"
#include "server/index/rocks_index.h"
#include "tests/server/postgres_server.h"
#include "tests/server/step.h"

namespace hasrun {
namespace {

absl::Time At(uint64_t seconds) { return absl::FromUnixSeconds(seconds); }

// Makes random changes among few enough names that they collide, and writes
// down every answer.
class Fuzzer {
 public:
  Fuzzer(Index& index, uint64_t seed) : index_(index), random_(seed) {}

  std::string Change() {
    said_.clear();
    const uint64_t choice = Any(20);
    if (choice < 9) {
      Publish();
    } else if (choice < 12) {
      Say(index_
              .RemoveEntries({{Id(), At(Any(9))}},
                             static_cast<Index::Removing>(Any(2)), Now())
              .value());
    } else if (choice < 13) {
      const auto found = index_.FindBlobs({}, {Blob(Any(40))}).value()[0];
      if (found) Say(index_.WithdrawBlob(*found, Now()).value());
    } else if (choice < 15) {
      while (index_.ExpireHolds(Now()).value()) {
      }
    } else if (choice < 16) {
      Say(absl::StrJoin(
          index_
              .HoldBlobs(AnyScope(), {Blob(Any(40)), Blob(Any(40))}, AnyHold(),
                         Durability::kSynced)
              .value(),
          ","));
    } else if (choice < 17) {
      EXPECT_OK(index_.SetPinned({Id()}, Any(3) == 0));
      EXPECT_OK(index_.RecordConflict(Id()));
    } else if (choice < 18) {
      EXPECT_OK(index_.RecordUses({{Id(), 1, At(Any(9)), At(Any(6))}}));
    } else {
      const Ref ref{Name(3), Id().fingerprint, "note"};
      const std::string space = Name(2);
      const auto old = index_.ReadRefs(space, {ref.name}).value()[0];
      const absl::Status status = index_.SwapRefs(
          space, {{old, old && Any(2) ? std::nullopt : std::optional(ref)}});
      EXPECT_TRUE(status.ok() || absl::IsAborted(status)) << status;
    }
    return said_;
  }

  // All that can be read, but for sizes that each index estimates its own way.
  std::string Dump() {
    said_.clear();
    EXPECT_OK(index_.ScanStats("", std::nullopt, [&](auto& id, auto& stats) {
      Say(Pack(id.namespace_name, id.fingerprint, stats.created, stats.hits,
               stats.last_used, stats.kept_until, stats.pinned, stats.names,
               stats.conflicts));
      const auto keys = index_.ReadKeys(id).value();
      for (auto& key : std::set(keys.begin(), keys.end())) {
        Say(Pack(key.role, key.value));
      }
      return true;
    }));
    for (EntryQuery query :
         std::vector<EntryQuery>{{},
                                 {.key = Key(0)},
                                 {.key = kConflictKey},
                                 {.first_fingerprint = Hash::Of("0")}}) {
      query.namespaces = {"1", "0"};
      EXPECT_OK(index_.ListEntries(query, [&](auto cursor, auto&, auto& view) {
        Say(Pack(cursor, view.namespace_name, view.encoded));
        return true;
      }));
    }
    EXPECT_OK(index_.ScanBlobs([&](const StoredBlob& blob) {
      Say(Pack(blob.digest, blob.store, blob.packed_bytes,
               index_.FindBlobs({"0"}, {blob.digest}).value()[0].has_value()));
      return true;
    }));
    for (const std::string name : {"0", "1"}) {
      Say(Pack(index_.FindWatchLists(name, Key(0).value, 9).value()));
      Say(Pack(index_.ReadUsage(name)->blobs, index_.ReadUsage(name)->entries));
    }
    Say(Pack(index_.ReadUsage()->blob_store_bytes));
    return said_;
  }

  void RemoveAll() {
    for (const std::string name : {"0", "1"}) {
      EXPECT_OK(index_.ListRefs(name, "", [&](const Ref& ref) {
        return index_.SwapRefs(name, {{ref}}).ok();
      }));
    }
    EXPECT_OK(index_.ScanStats("", std::nullopt, [&](auto& id, auto&) {
      return index_.RemoveEntries({{id}}, Index::Removing::kAny, At(0)).ok();
    }));
    while (index_.ExpireHolds(At(99)).value()) {
    }
  }

  // An entry's text lists what it needs.
  void ExpectWholeEntries() {
    for (const std::string name : {"0", "1"}) {
      EXPECT_OK(index_.ListEntries({{name}}, [&](auto, auto&, auto& view) {
        std::vector<Digest> needed;
        EXPECT_OK(Unpack(view.encoded, needed));
        EXPECT_THAT(index_.FindBlobs({name}, needed).value(),
                    testing::Not(testing::Contains(std::nullopt)));
        return true;
      }));
    }
  }

 private:
  uint64_t Any(uint64_t count) { return random_() % count; }
  std::string Name(uint64_t count) { return absl::StrCat(Any(count)); }
  // It doesn't move, so it never matters when an ended hold is noticed.
  static absl::Time Now() { return At(4); }
  Hold AnyHold() { return {At(5), At(5 + Any(4))}; }
  EntryId Id() { return {Name(2), Hash::Of(Name(24))}; }
  Scope AnyScope() {
    return Any(2) ? Scope{"0", {"0"}} : Scope{"1", {"1", "0"}};
  }
  static Digest Blob(uint64_t i) { return Digest::Of(absl::StrCat(i)); }
  static EntryKey Key(uint64_t i) {
    return {EntryKey::Role::kWatch, Hash::Of(absl::StrCat(i))};
  }

  void Say(absl::string_view text) { absl::StrAppend(&said_, text, "\n"); }
  void Say(const Removal& removal) {
    Say(absl::StrCat(removal.entries.size(), " ", removal.blobs, " ",
                     removal.blob_bytes, " ", removal.orphans.size()));
  }

  void Publish() {
    const Scope scope = AnyScope();
    const uint64_t tree = Any(6);
    const std::vector<uint64_t> parts = {Any(40), tree, 10 + tree, 11 + tree};
    std::vector<Digest> needed;
    std::vector<std::string> texts;
    std::vector<NewBlob> blobs;
    texts.reserve(parts.size());
    for (const uint64_t i : parts) {
      needed.push_back(Blob(i));
      if (Any(8) == 0) continue;
      blobs.push_back({Blob(i), texts.emplace_back(absl::StrCat(i))});
      if (i % 3 == 0) blobs.back() = {Blob(i), "", random_(), Any(2) * 5000};
    }
    Say(absl::StrCat(
        index_.AddBlobs(scope.home, blobs, AnyHold(), Durability::kSynced)
            .value()
            .size()));
    NewEntry entry{.fingerprint = Id().fingerprint,
                   .encoded = Pack(needed),
                   .created = At(Any(9)),
                   .blobs = {needed[0]},
                   .trees = {{needed[1], {needed[2], needed[3]}}},
                   .keys = {Key(Any(2)), {EntryKey::Role::kMade, Hash::Of("")}},
                   .watch_list = Any(2) ? needed[0] : Digest(),
                   .hold_replaced_until = At(5 + Any(4))};
    if (Any(4) == 0) entry.replaces = {entry.fingerprint, Id().fingerprint};
    const AddEntryResult result = index_.AddEntry(scope, entry).value();
    Say(Pack(result.existing, result.missing));
  }

  Index& index_;
  std::mt19937_64 random_;
  std::string said_;
};

class PostgresIndexTest : public testing::Test {
 protected:
  std::unique_ptr<Index> Open() { return OpenPostgresIndex({url_}).value(); }

  static absl::Status Put(Index& index, const std::string& bytes) {
    return index
        .AddBlobs("a", {{Digest::Of(bytes), bytes}}, {At(9), At(9)},
                  Durability::kDeferred)
        .status();
  }

  ScratchDirectory scratch_;
  std::string url_ = PostgresServer::Get().Url(scratch_.path());
};

TEST_F(PostgresIndexTest, AnswersRandomCallsAsRocksDbDoes) {
  const uint64_t seed = SeededRandom()();
  const auto postgres = Open();
  const auto rocks = OpenRocksIndex(scratch_ / "index").value();
  Fuzzer tested(*postgres, seed);
  Fuzzer reference(*rocks, seed);
  for (int turn = 1; turn <= 500; ++turn) {
    ASSERT_EQ(tested.Change(), reference.Change()) << turn;
    if (turn % 25 == 0) {
      ASSERT_EQ(tested.Dump(), reference.Dump()) << turn;
    }
  }
}

TEST_F(PostgresIndexTest, RacingDaemonsKeepEntriesWholeAndLeakNothing) {
  std::mt19937_64 random = SeededRandom();
  std::vector<std::thread> threads(6);
  for (std::thread& thread : threads) {
    thread = std::thread([this, seed = random()] {
      const auto index = Open();
      Fuzzer fuzzer(*index, seed);
      for (int turn = 0; turn < 150; ++turn) fuzzer.Change();
      EXPECT_EQ(index->Health()["deadlocks"], 0U);
    });
  }
  for (std::thread& thread : threads) thread.join();
  const auto index = Open();
  Fuzzer fuzzer(*index, 0);
  fuzzer.ExpectWholeEntries();
  fuzzer.RemoveAll();
  const StoreUsage usage = index->ReadUsage().value();
  EXPECT_EQ(Pack(usage.entries, usage.blobs, usage.total_bytes()),
            Pack(uint64_t{0}, uint64_t{0}, uint64_t{0}));
  EXPECT_TRUE(index->ListUsage()->empty());
  for (const char* table :
       {"entries", "entry_links", "entry_keys", "needed_by", "parents", "trees",
        "watch_lists", "blobs", "small_blobs", "presences", "refs"}) {
    EXPECT_OK(RunSql(url_, absl::StrCat("DO $$BEGIN ASSERT NOT EXISTS (TABLE ",
                                        table, "); END$$")))
        << table;
  }
}

TEST_F(PostgresIndexTest, LargeEntriesAndTreesComeBackWhole) {
  const auto index = Open();
  std::vector<std::string> texts(5000);
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = absl::StrCat(i);
  std::vector<NewBlob> blobs;
  TreeChildren tree{Digest::Of("0")};
  for (const std::string& text : texts) {
    blobs.push_back({Digest::Of(text), text});
    if (text != "0") tree.children.push_back(blobs.back().digest);
  }
  ASSERT_OK(index->AddBlobs("a", blobs, {}, Durability::kSynced));
  const NewEntry entry{.encoded = std::string(500'000, 'x'), .trees = {tree}};
  ASSERT_OK(index->AddEntry({"a", {"a"}}, entry));
  std::string read;
  ASSERT_OK(index->ReadEntries({"a"}, KeySpace::kRecipe, {Hash(), Hash()},
                               [&](const EntryView* view) {
                                 absl::StrAppend(&read, view->encoded);
                                 return true;
                               }));
  EXPECT_TRUE(read == entry.encoded + entry.encoded);
  EXPECT_EQ(
      index->RemoveEntries({{{"a"}}}, Index::Removing::kAny, At(1))->blobs,
      texts.size());
}

TEST_F(PostgresIndexTest, ACrashLosesNothingAndServiceReturnsByItself) {
  const auto index = Open();
  ASSERT_OK(Put(*index, "acknowledged"));
  PostgresServer::Get().Crash();
  const auto find = [&] {
    return index->FindBlobs({"a"}, {Digest::Of("acknowledged")});
  };
  EXPECT_TRUE(FailsWith(find(), kUnavailable, "PostgreSQL"));
  EXPECT_TRUE(FailsWith(Put(*index, "refused"), kUnavailable));
  PostgresServer::Get().Start();
  for (int i = 0; i < 3000 && !find().ok(); ++i) {
    absl::SleepFor(absl::Milliseconds(10));
  }
  EXPECT_TRUE(find().value()[0]);
}

TEST_F(PostgresIndexTest, RefusesASchemaThatItDoesNotKnow) {
  ASSERT_OK(RunSql(url_, "CREATE SCHEMA hasrun; CREATE TABLE mine ()"));
  EXPECT_TRUE(
      FailsWith(OpenPostgresIndex({url_}), kFailedPrecondition, "didn't make"));
  ASSERT_OK(RunSql(url_, "DROP TABLE mine"));
  Open();
  ASSERT_OK(RunSql(url_, "UPDATE schema_version SET version = 99"));
  EXPECT_TRUE(FailsWith(OpenPostgresIndex({url_}), kFailedPrecondition,
                        "schema version 99"));
}

TEST(PostgresUrl, APasswordIsRefusedAndNotRepeated) {
  for (const char* url :
       {"postgresql://u:sesame@h/d", "postgres://u:sesame/x@h/d",
        "postgresql://u:sesame?x@h/d", "postgresql://h/d?password=sesame",
        "postgresql://h/d?sslpassword=sesame", "host=h password=sesame",
        "postgresql://h/d?pasword=sesame", "mysql://u:sesame@h/d"}) {
    const absl::Status status = CheckPostgresUrl(url);
    EXPECT_TRUE(FailsWith(status, kInvalidArgument)) << url;
    EXPECT_FALSE(absl::StrContains(status.message(), "sesame"));
  }
  EXPECT_OK(CheckPostgresUrl("postgresql://u@a:1,b:2/d?passfile=/x@y"));
  EXPECT_OK(CheckPostgresUrl("host=a user=u"));
}

}  // namespace
}  // namespace hasrun
