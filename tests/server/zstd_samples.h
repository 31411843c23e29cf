// Bytes that compress, and zstd as other programs write and read it.
#ifndef HASRUN_TESTS_SERVER_ZSTD_SAMPLES_H_
#define HASRUN_TESTS_SERVER_ZSTD_SAMPLES_H_

#include <random>
#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// Shrinks to about a third.
std::string Csv(std::mt19937_64& random, size_t size_bytes);

struct FrameStyle {
  bool checksum = false;
  // 0 for zstd's own choice.
  int window_log = 0;
};

// One frame that doesn't state its size, as a streaming encoder makes it.
std::string Frame(absl::string_view plain, FrameStyle style = {});
// Fails the test unless `frames` are whole and well formed.
std::string Unframe(absl::string_view frames);

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_ZSTD_SAMPLES_H_
