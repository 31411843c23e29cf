#include "tests/support/testing.h"

#include <cstdlib>
#include <iostream>

#include "common/files.h"

namespace hasrun {

// Not /tmp, which is often in memory: digests aren't remembered there.
ScratchDirectory::ScratchDirectory() : path_("/var/tmp/hasrun-test-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr);
}

ScratchDirectory::~ScratchDirectory() { EXPECT_OK(RemoveRecursively(path_)); }

void WriteTestFile(const std::string& path, absl::string_view content) {
  ASSERT_OK(MakeDirectories(path.substr(0, path.rfind('/'))));
  ASSERT_OK_AND_ASSIGN(const Descriptor file,
                       Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  ASSERT_OK(WriteAll(file.get(), content));
}

std::string ReadTestFile(const std::string& path) {
  absl::StatusOr<std::string> content = ReadFile(path, size_t{1} << 30);
  EXPECT_OK(content);
  return std::move(content).value_or("");
}

std::mt19937_64 SeededRandom() {
  const char* text = std::getenv("HASRUN_TEST_SEED");
  const uint64_t seed = text == nullptr ? 1 : std::strtoull(text, nullptr, 10);
  std::cout << "HASRUN_TEST_SEED=" << seed << '\n';
  return std::mt19937_64(seed);
}

std::string RandomString(std::mt19937_64& random, size_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace hasrun
