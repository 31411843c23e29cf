// What every C++ test needs: status assertions, scratch space and a seed.
#ifndef HASRUN_TESTS_SUPPORT_TESTING_H_
#define HASRUN_TESTS_SUPPORT_TESTING_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

#include "absl/strings/match.h"
#include "common/status.h"

namespace hasrun {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_TRUE(FailsWith(Parse("x"), kInvalidArgument, "not a digest"));
template <typename Result>
testing::AssertionResult FailsWith(const Result& result, absl::StatusCode code,
                                   absl::string_view words = "") {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && absl::StrContains(status.message(), words)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

// A directory on a real disk, removed with all that it holds.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::string& path() const { return path_; }
  std::string operator/(absl::string_view name) const {
    return absl::StrCat(path_, "/", name);
  }

 private:
  std::string path_;
};

// Both fail the test on an error. WriteTestFile makes the parents.
void WriteTestFile(const std::string& path, absl::string_view content);
std::string ReadTestFile(const std::string& path);

// Seeded from HASRUN_TEST_SEED, else with 1. Prints the seed.
std::mt19937_64 SeededRandom();
std::string RandomString(std::mt19937_64& random, size_t size_bytes);

}  // namespace hasrun

#define ASSERT_OK(result) \
  ASSERT_EQ(::hasrun::StatusOf(result), absl::OkStatus())
#define EXPECT_OK(result) \
  EXPECT_EQ(::hasrun::StatusOf(result), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HASRUN_ASSERT_OK_AND_ASSIGN(result, target, expression) \
  auto result = (expression);                                   \
  ASSERT_OK(result);                                            \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSERT_OK_AND_ASSIGN(target, expression)                               \
  HASRUN_ASSERT_OK_AND_ASSIGN(HASRUN_CONCAT(hasrun_result_, __LINE__), target, \
                              expression)

#endif  // HASRUN_TESTS_SUPPORT_TESTING_H_
