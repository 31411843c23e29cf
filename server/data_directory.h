#ifndef HASRUN_SERVER_DATA_DIRECTORY_H_
#define HASRUN_SERVER_DATA_DIRECTORY_H_

#include <string>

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

  // Absolute.
  const std::string& path() const { return path_; }

 private:
  DataDirectory() = default;

  std::string path_;
  Descriptor lock_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_DATA_DIRECTORY_H_
