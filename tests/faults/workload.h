// Random concurrent calls to a daemon, with every answer held against a model.
#ifndef HASRUN_TESTS_FAULTS_WORKLOAD_H_
#define HASRUN_TESTS_FAULTS_WORKLOAD_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "server/cache/options.h"
#include "tests/faults/calls.h"
#include "tests/faults/model.h"

namespace hasrun {

// `quick`, unless HASRUN_TEST_LONG is set.
int Rounds(int quick, int long_form);

// It works in two namespaces that share blobs. In one, nothing goes unless it
// is asked to. The other has a small quota, so eviction runs all the time. A
// fingerprint has one caller at a time; the races are over blobs and room.
class Workload {
 public:
  using Clock = std::function<absl::Time()>;
  struct Load {
    int threads = 4;
    int calls = 30;
    // Interrupts the calls in flight, this long after the last has begun.
    absl::Duration delay;
    std::function<void()> fault;
  };

  // The buffers are small, so that the index flushes and compacts, and the
  // clock is fast, so that nobody waits long for a hold to end. Large blobs are
  // packed wherever that pays.
  static CacheOptions Options();

  // `clock` is the daemon's.
  Workload(uint64_t seed, Clock clock);
  // Takes over what `other` expects of the store.
  void Follow(const Workload& other) { keys_ = other.keys_; }

  // Turns to daemons that have just started on the store.
  void Attach(const std::vector<std::string>& addresses);
  // Reads every result in full, and settles what lost answers left open.
  void Verify();
  void Run(const Load& load);
  // Has the daemon drop unfinished publishes, which would fill the quota.
  absl::Status Tidy();
  // Tidies, and goes on trying for as long as a daemon may take to recover.
  absl::Status AwaitRecovery();
  void ExpectEveryKindOfEvent() const;
  void ExpectNothingAfterEviction();
  // The same, and no file of a blob may be left in `directory`.
  void ExpectNoLeaks(const std::string& directory);

  // Answers count as lost from now until Resume. Any thread may call this.
  void Interrupt() { interrupted_ = true; }
  void Resume() { interrupted_ = false; }
  // Whether calls may fail, as on a broken disk. They may never mislead.
  void AllowFailures(bool allowed) { failures_allowed_ = allowed; }

  // The promises that the daemon broke.
  const std::vector<std::string>& problems() const { return problems_; }
  // How often each kind of thing happened.
  const std::map<std::string, int>& tally() const { return tally_; }

 private:
  struct Key {
    std::string name;
    bool evictable = false;
    bool is_action = false;
    Model model;
    // The versions that it may have.
    std::map<std::string, std::shared_ptr<const Step>> steps;

    Fingerprint fingerprint() const { return Step(name).fingerprint(); }
  };
  enum class Proof { kDurable, kPassing };

  Calls CallsIn(bool evictable, std::mt19937_64& random) const;
  void CallOnce(Key& key, std::mt19937_64& random);
  void Publish(Key& key, bool replace, std::mt19937_64& random);
  // Returns whether it was a hit.
  bool Restore(Key& key, Proof proof, std::mt19937_64& random);
  // Returns whether the answer counts.
  bool Judge(Key& key, const std::string& call, const Model::Rule& rule,
             const Calls::Answer& answer, Proof proof);
  // Returns whether the call succeeded.
  bool Note(const std::string& call, const absl::Status& status);
  void Count(const std::string& event);

  std::mt19937_64 random_;
  Clock clock_;
  Calls::Channels channels_;
  std::vector<Key> keys_;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> failures_allowed_ = false;
  std::mutex mutex_;
  std::vector<std::string> problems_;
  std::map<std::string, int> tally_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_FAULTS_WORKLOAD_H_
