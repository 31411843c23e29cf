#ifndef HASRUN_TESTS_SERVER_STORE_FIXTURE_H_
#define HASRUN_TESTS_SERVER_STORE_FIXTURE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/store.h"
#include "tests/server/step.h"

namespace hasrun {

// A real store in a scratch directory, with a clock that tests can move on.
class StoreFixture : public testing::Test {
 protected:
  using Outcome = Published::Outcome;

  StoreFixture();
  void SetUp() override { Reopen(); }

  // With `options_` and `backends_`, at `directory_`.
  void Reopen();
  void Advance(absl::Duration time);
  // Waits for the store's background work to bring something about.
  static void Await(absl::FunctionRef<bool()> done);
  Cache& cache() { return store_->cache(); }
  Index& index() { return cache().storage.index; }
  Counters& counters() { return cache().storage.counters; }
  Scope In(absl::string_view name = "default");

  absl::StatusOr<Published> TryPublish(const Step& step,
                                       absl::string_view name = "default");
  Outcome Publish(const Step& step, absl::string_view name = "default");
  void Write(const std::string& bytes, absl::string_view name = "default");

  std::optional<v1::Entry> Lookup(const Step& step,
                                  absl::string_view name = "default",
                                  const LookupOptions& options = {});
  // Doesn't count as use.
  bool Has(const Step& step, absl::string_view name = "default");
  bool HasBlob(const std::string& bytes, absl::string_view name = "default");
  // Whether all of the step's blobs read back as they were written.
  bool CanRead(const Step& step, absl::string_view name = "default");

  // The files below a directory of the store.
  std::vector<std::string> Files(const std::string& under = "blobs");
  std::string FileOf(const std::string& bytes);

  ScratchDirectory scratch_;
  std::string directory_ = scratch_ / "data";
  std::atomic<int64_t> advanced_micros_ = 0;
  CacheOptions options_;
  Backends backends_;
  std::unique_ptr<Store> store_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_STORE_FIXTURE_H_
