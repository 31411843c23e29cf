#include "tests/faults/workload.h"

#include <cstdlib>
#include <iostream>
#include <thread>
#include <utility>

#include "common/files.h"
#include "tests/server/daemon_fixture.h"

namespace hasrun {
namespace {

constexpr int kKeys = 24;
constexpr uint64_t kQuotaBytes = 800'000;
// How long eviction leaves the blobs of a hit to its reader, at least.
constexpr absl::Duration kReadingTime = absl::Seconds(2);

// Small and large, each compressible or not.
std::string Content(uint64_t seed) {
  std::mt19937_64 random(seed);
  const size_t size_bytes = seed % 4 == 0   ? 132'000 + random() % 20'000
                            : seed % 8 == 1 ? 1 + random() % 60'000
                                            : 1 + random() % 500;
  if (seed / 8 % 2 == 0) return Large(absl::StrCat(seed), size_bytes);
  std::vector<uint64_t> words(size_bytes / sizeof(uint64_t) + 1);
  for (uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size_bytes};
}

// Most files and trees are also other results'.
Step RandomStep(const std::string& name, const std::string& version,
                std::mt19937_64& random) {
  const auto seed = [&](uint64_t shared) {
    return random() % 3 == 0 ? random() : random() % shared;
  };
  Step step(name);
  step.Label(version).Stdout(version).File("file", Content(seed(32)));
  if (random() % 2 == 0) {
    const uint64_t first = seed(8);
    step.Directory("tree", {{"a", Content(first)}, {"b", Content(first + 1)}});
  }
  return step;
}

}  // namespace

int Rounds(int quick, int long_form) {
  return std::getenv("HASRUN_TEST_LONG") == nullptr ? quick : long_form;
}

CacheOptions Workload::Options() {
  constexpr int kPace = 50;
  static const absl::Time start = absl::Now();
  return {.eviction = {.max_size_bytes = 32 * limits::kMiB},
          .compression = Compression::kAlways,
          .hold = kPace * absl::Hours(1),
          .clock = [] { return start + kPace * (absl::Now() - start); }};
}

Workload::Workload(uint64_t seed, Clock clock)
    : random_(seed), clock_(std::move(clock)) {
  // It takes most of the time of a lock, and hasrund runs without it too.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  for (int i = 0; i < kKeys; ++i) {
    keys_.push_back({absl::StrCat("step ", i / 2), i % 2 == 0, i >= kKeys - 5});
  }
}

Calls Workload::CallsIn(bool evictable, std::mt19937_64& random) const {
  return {channels_, evictable ? "tight" : "roomy", random};
}

void Workload::Attach(const std::vector<std::string>& addresses) {
  channels_.clear();
  for (const std::string& address : addresses)
    channels_.push_back(Connect(address));
}

void Workload::Count(const std::string& event) {
  const std::lock_guard lock(mutex_);
  ++tally_[event];
}

bool Workload::Note(const std::string& call, const absl::Status& status) {
  if (status.ok()) return true;
  const bool ordinary =
      absl::IsAborted(status) || absl::StrContains(status.message(), "quota");
  const bool excused = interrupted_ || failures_allowed_ || ordinary;
  const std::lock_guard lock(mutex_);
  if (excused && !absl::IsDataLoss(status)) {
    ++tally_[ordinary ? "refused" : "failed"];
  } else {
    problems_.push_back(absl::StrCat(call, ": ", status.ToString()));
  }
  return false;
}

bool Workload::Judge(Key& key, const std::string& call, const Model::Rule& rule,
                     const Calls::Answer& answer, Proof proof) {
  if (key.evictable) key.model.Doubt(Model::Evict(false));
  const std::string what = absl::StrCat(call, " of ", key.name,
                                        key.evictable ? " under a quota" : "");
  if (answer.ok() && !key.model.Allows(rule, *answer)) {
    return Note(what, absl::DataLossError(absl::StrCat("the answer is '",
                                                       *answer, "', but it is ",
                                                       key.model.ToString())));
  }
  if (!Note(what, answer.status()) || interrupted_) {
    key.model.Doubt(rule);
    return false;
  }
  if (proof == Proof::kDurable) key.model.Acknowledge(rule, *answer);
  Count(call);
  return true;
}

void Workload::Publish(Key& key, bool replace, std::mt19937_64& random) {
  std::erase_if(key.steps,
                [&](const auto& step) { return !key.model.MayBe(step.first); });
  const std::string version = absl::StrCat("version ", absl::Hex(random()));
  const auto& step = key.steps[version] =
      std::make_shared<Step>(RandomStep(key.name, version, random));
  Calls calls = CallsIn(key.evictable, random);
  Judge(
      key, key.is_action ? "action" : "publish",
      Model::Publish(version, replace || key.is_action),
      key.is_action ? calls.UpdateAction(*step) : calls.Publish(*step, replace),
      Proof::kDurable);
}

bool Workload::Restore(Key& key, Proof proof, std::mt19937_64& random) {
  Calls calls = CallsIn(key.evictable, random);
  // Whoever only peeks at an entry that may be evicted has no promise.
  const bool peek = key.evictable && !key.is_action && random() % 4 != 0;
  const auto look_up = [&] {
    return key.is_action ? calls.GetAction(key.fingerprint())
                         : calls.Lookup(key.fingerprint(), peek);
  };
  const absl::Time asked = clock_();
  const Calls::Answer version = look_up();
  if (version.ok() && version->empty() && key.evictable) {
    if (key.model.Allows(Model::Pin(true), "done")) Count("evicted");
    // An eviction may be seen before it is durable.
    proof = Proof::kPassing;
  }
  if (!Judge(key, "lookup", Model::Lookup(), version, proof) ||
      version->empty()) {
    return false;
  }
  absl::Status status = calls.ReadAll(*key.steps.at(*version));
  if (status.ok()) Count("hit");
  if (absl::IsNotFound(status) || absl::IsDataLoss(status)) {
    const bool unprotected = key.evictable && absl::IsNotFound(status) &&
                             (peek || clock_() > asked + kReadingTime);
    if (unprotected && look_up().value_or("").empty()) {
      return true;
    }
    status = absl::DataLossError(status.message());
  }
  Note(absl::StrCat("reading the hit ", *version, " of ", key.name), status);
  return true;
}

void Workload::CallOnce(Key& key, std::mt19937_64& random) {
  Calls calls = CallsIn(key.evictable, random);
  const auto change = [&](const char* call, const Model::Rule& rule,
                          const Calls::Answer& answer) {
    Judge(key, call, rule, answer,
          answer.value_or("") == "done" ? Proof::kDurable : Proof::kPassing);
  };
  const uint64_t choice = random() % 100;
  if (choice < 55) {
    if (!Restore(key, Proof::kPassing, random)) Publish(key, false, random);
  } else if (choice < (key.evictable ? 59 : 75)) {
    Publish(key, choice % 3 != 0, random);
  } else if (choice < 88) {
    const bool pinned = choice % 3 == 0;
    change("pin", Model::Pin(pinned), calls.Pin(key.fingerprint(), pinned));
  } else if (choice < 99) {
    const bool force = choice % 2 == 0;
    change("evict", Model::Evict(force), calls.Evict(key.fingerprint(), force));
  } else {
    Note("gc", calls.Collect(false));
  }
}

void Workload::Run(const Load& load) {
  Note("quota", CallsIn(true, random_).SetQuota(kQuotaBytes));
  std::vector<std::mutex> turns(keys_.size());
  std::atomic<int> begun = 0;
  std::vector<std::jthread> threads(load.threads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, seed = random_()] {
      std::mt19937_64 random(seed);
      int number = 0;
      while ((number = begun++) < load.calls && !interrupted_) {
        const size_t i = random() % keys_.size();
        const std::lock_guard turn(turns[i]);
        if (!interrupted_) CallOnce(keys_[i], random);
      }
      if (number == load.calls && load.fault) {
        absl::SleepFor(load.delay);
        Interrupt();
        load.fault();
      }
    });
  }
}

void Workload::Verify() {
  for (Key& key : keys_) {
    if (interrupted_) return;
    if (Restore(key, Proof::kDurable, random_) &&
        key.model.Allows(Model::IsPinned(), "pinned")) {
      Judge(key, "listing", Model::IsPinned(),
            CallsIn(key.evictable, random_).IsPinned(key.fingerprint()),
            Proof::kPassing);
    }
  }
  Note("check", CallsIn(false, random_).Check());
}

absl::Status Workload::Tidy() { return CallsIn(false, random_).Collect(true); }

absl::Status Workload::AwaitRecovery() {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  absl::Status status;
  while (!(status = Tidy()).ok() && absl::Now() < deadline) {
    absl::SleepFor(absl::Milliseconds(20));
  }
  return status;
}

void Workload::ExpectEveryKindOfEvent() const {
  std::cout << testing::PrintToString(tally_) << '\n';
  for (const char* event :
       {"publish", "action", "hit", "pin", "evict", "evicted"}) {
    EXPECT_TRUE(tally_.contains(event)) << event;
  }
}

void Workload::ExpectNothingAfterEviction() {
  for (const Key& key : keys_) {
    EXPECT_OK(CallsIn(key.evictable, random_).Evict(key.fingerprint(), true));
  }
  EXPECT_OK(Tidy());
  for (const bool evictable : {false, true}) {
    EXPECT_EQ(CallsIn(evictable, random_).SizeBytes().value_or(1), 0U);
  }
}

void Workload::ExpectNoLeaks(const std::string& directory) {
  ExpectNothingAfterEviction();
  const std::string blobs = directory + "/blobs/";
  const std::vector<std::string> shards = ListDirectory(blobs).value();
  for (const std::string& shard : shards) {
    EXPECT_THAT(ListDirectory(blobs + shard).value(), testing::IsEmpty());
  }
  EXPECT_THAT(ListDirectory(directory + "/uploads").value(),
              testing::IsEmpty());
}

}  // namespace hasrun
