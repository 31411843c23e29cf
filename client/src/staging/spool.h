#ifndef HASRUN_CLIENT_SRC_STAGING_SPOOL_H_
#define HASRUN_CLIENT_SRC_STAGING_SPOOL_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/src/staging/upload.h"
#include "common/files.h"
#include "common/hasher.h"

namespace hasrun {

// A file in `directory` that has no name, and goes when it is closed.
absl::StatusOr<Descriptor> MakeNamelessFile(const std::string& directory);

// Holds a stream of any length: in memory while it is short, and then in a
// nameless file.
class Spool {
 public:
  explicit Spool(std::string directory) : directory_(std::move(directory)) {}

  // Says what all the bytes to come hash to, which the caller verifies.
  void Expect(const Digest& digest) { expected_ = digest; }
  absl::Status Append(absl::string_view bytes);
  absl::Status ForEachChunk(
      absl::FunctionRef<absl::Status(absl::string_view)> visit) const;

  Digest digest() const { return expected_ ? *expected_ : hasher_.Finish(); }
  // Valid while the spool lives.
  BlobSource AsSource() const;

 private:
  std::string directory_;
  std::string memory_;
  Descriptor file_;
  uint64_t size_bytes_ = 0;
  Hasher hasher_;
  std::optional<Digest> expected_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_SPOOL_H_
