#ifndef HASRUN_SERVER_DATA_DIRECTORY_H_
#define HASRUN_SERVER_DATA_DIRECTORY_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/files.h"

namespace hasrun {

// A data directory that this process has to itself. docs/storage.md describes
// what it holds.
class DataDirectory {
 public:
  // Creates it if it is absent or empty, and makes it private.
  //
  // AlreadyExists: another process has it. FailedPrecondition: it holds
  // something else, or another format; nothing was touched.
  static absl::StatusOr<DataDirectory> Open(const std::string& path);

  // Makes a data directory of an absent or empty one, with what `fill` puts
  // at the absolute path that it is given. Until that is done, no daemon takes
  // it.
  static absl::Status Create(
      const std::string& path,
      absl::FunctionRef<absl::Status(const std::string&)> fill);

  // Absolute.
  const std::string& path() const { return path_; }

 private:
  DataDirectory() = default;
  // Leaves it without a format if it had none.
  static absl::StatusOr<DataDirectory> Lock(const std::string& path);

  std::string path_;
  Descriptor lock_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_DATA_DIRECTORY_H_
