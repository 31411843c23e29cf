#ifndef HASRUN_TESTS_SERVER_STEP_H_
#define HASRUN_TESTS_SERVER_STEP_H_

#include <map>
#include <string>
#include <vector>

#include "hasrun/v1/types.pb.h"
#include "server/cache/publisher.h"
#include "tests/support/testing.h"

namespace hasrun {

using enum absl::StatusCode;

// Bytes that depend only on `seed`. By default too many for the index.
std::string Large(absl::string_view seed, size_t size_bytes = 200'000);

v1::Digest MessageOf(const Digest& digest);

// A result to publish.
//
//   Step("align").File("out.bam", "bytes").Label("nightly")
class Step {
 public:
  explicit Step(absl::string_view name);

  Step& File(absl::string_view name, const std::string& bytes);
  Step& Directory(absl::string_view name,
                  const std::map<std::string, std::string>& files);
  // A tree output whose blob is `bytes`, whatever they are.
  Step& RawTree(absl::string_view name, const std::string& bytes);
  Step& Stdout(const std::string& bytes);
  Step& Watch(absl::string_view key, const std::string& list);
  Step& Key(EntryKey::Role role, absl::string_view text);
  Step& Label(const std::string& label);
  Step& User(const std::string& user);
  Step& Cost(absl::Duration cost);
  Step& Replacing(const Step& other);

  Fingerprint fingerprint() const { return fingerprint_; }
  const std::map<Digest, std::string>& blobs() const { return blobs_; }
  // With all of its blobs, which it points to.
  Publication publication() const;

 private:
  v1::Digest Add(const std::string& bytes);
  Step& Output(absl::string_view name, v1::Output::Kind kind,
               const std::string& bytes);

  Fingerprint fingerprint_;
  Publication publication_;
  std::map<Digest, std::string> blobs_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_STEP_H_
