#ifndef HASRUN_CLIENT_SRC_LOCAL_LOCAL_STORE_H_
#define HASRUN_CLIENT_SRC_LOCAL_LOCAL_STORE_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "common/files.h"

struct MDB_env;

namespace hasrun {

// What this user's clients on this host remember, in LMDB. It may forget
// anything at any time, so no call fails. Thread-safe.
//
// It is never synced, and neither are the files that it describes, so it lasts
// until the host restarts.
class LocalStore {
 public:
  using Rows = std::vector<std::pair<std::string, std::string>>;
  // Gives a key's value, or "" if there is none. It is valid during the Read.
  using Getter = absl::FunctionRef<absl::string_view(absl::string_view key)>;

  // With an empty `directory`, nothing is remembered.
  explicit LocalStore(std::string directory)
      : directory_(std::move(directory)) {}
  ~LocalStore();

  // `read` holds off writers, so it must not wait for anything.
  void Read(absl::FunctionRef<void(Getter)> read) ABSL_LOCKS_EXCLUDED(mu_);
  std::string Get(absl::string_view key);
  void Put(Rows rows) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  bool Lock(int operation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void OpenOnce() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool OpenEnvironment(const std::string& path)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const std::string directory_;
  absl::Mutex mu_;
  bool tried_ ABSL_GUARDED_BY(mu_) = false;
  Descriptor lock_ ABSL_GUARDED_BY(mu_);
  MDB_env* environment_ ABSL_GUARDED_BY(mu_) = nullptr;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_LOCAL_STORE_H_
