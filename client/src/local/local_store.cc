#include "client/src/local/local_store.h"

#include <lmdb.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/src/base/paths.h"
#include "client/src/local/stamp.h"

namespace hasrun {
namespace {

// The format's version is in the name.
constexpr char kPrefix[] = "memory-1-";
// Address space, not disk. It holds about five million files.
constexpr size_t kMapBytes = size_t{1} << 30;

MDB_val ValueOf(absl::string_view bytes) {
  return {bytes.size(), const_cast<char*>(bytes.data())};
}

class Transaction {
 public:
  Transaction(MDB_env* environment, unsigned flags) {
    if (environment != nullptr &&
        mdb_txn_begin(environment, nullptr, flags, &handle_) == 0 &&
        mdb_dbi_open(handle_, nullptr, 0, &table_) != 0) {
      mdb_txn_abort(std::exchange(handle_, nullptr));
    }
  }
  ~Transaction() { mdb_txn_abort(handle_); }

  absl::string_view Get(absl::string_view key) const {
    MDB_val name = ValueOf(key);
    MDB_val value;
    if (mdb_get(handle_, table_, &name, &value) != 0) return "";
    return {static_cast<const char*>(value.mv_data), value.mv_size};
  }
  int Put(const LocalStore::Rows& rows) {
    for (const auto& row : rows) {
      MDB_val name = ValueOf(row.first);
      MDB_val value = ValueOf(row.second);
      if (const int error = mdb_put(handle_, table_, &name, &value, 0)) {
        return error;
      }
    }
    return mdb_txn_commit(std::exchange(handle_, nullptr));
  }

 private:
  MDB_txn* handle_ = nullptr;
  MDB_dbi table_ = 0;
};

// Those of earlier boots too.
void RemoveStores(const std::string& directory) {
  for (const std::string& name :
       ListDirectory(directory).value_or(std::vector<std::string>())) {
    if (name.starts_with("memory-")) {
      unlink(JoinPath(directory, name).c_str());
    }
  }
}

}  // namespace

LocalStore::~LocalStore() { mdb_env_close(environment_); }

void LocalStore::Read(absl::FunctionRef<void(Getter)> read) {
  const absl::MutexLock lock(&mu_);
  OpenOnce();
  {
    const Transaction transaction(Lock(LOCK_SH) ? environment_ : nullptr,
                                  MDB_RDONLY);
    read([&](absl::string_view key) { return transaction.Get(key); });
  }
  flock(lock_.get(), LOCK_UN);
}

std::string LocalStore::Get(absl::string_view key) {
  std::string value;
  Read([&](Getter get) { value = std::string(get(key)); });
  return value;
}

void LocalStore::Put(Rows rows) {
  if (rows.empty()) return;
  std::sort(rows.begin(), rows.end());
  const absl::MutexLock lock(&mu_);
  OpenOnce();
  if (environment_ == nullptr || !Lock(LOCK_EX)) return;
  const int error = Transaction(environment_, 0).Put(rows);
  // Full or damaged: the next client starts a new one.
  if (error < 0) RemoveStores(directory_);
  flock(lock_.get(), LOCK_UN);
}

// LMDB's own locks go by process id, which containers that share a home don't
// agree on. And a client that was suspended must not stop the others.
bool LocalStore::Lock(int operation) {
  const absl::Time deadline = absl::Now() + absl::Milliseconds(500);
  while (flock(lock_.get(), operation | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || absl::Now() > deadline) return false;
    absl::SleepFor(absl::Microseconds(100));
  }
  return true;
}

void LocalStore::OpenOnce() {
  if (std::exchange(tried_, true) || directory_.empty()) return;
  absl::StatusOr<std::string> boot =
      ReadFile("/proc/sys/kernel/random/boot_id", 100);
  if (!boot.ok()) return;
  const std::string name =
      absl::StrCat(kPrefix, absl::StripAsciiWhitespace(*boot));
  const std::string path = JoinPath(directory_, name);
  lock_ = Open(JoinPath(directory_, "memory.lock"), O_RDWR | O_CREAT, 0600)
              .value_or(Descriptor());
  if (!Lock(LOCK_EX)) return;
  if (access(path.c_str(), F_OK) != 0 || !OpenEnvironment(path)) {
    RemoveStores(directory_);
    OpenEnvironment(path);
  }
  flock(lock_.get(), LOCK_UN);
}

bool LocalStore::OpenEnvironment(const std::string& path) {
  if (mdb_env_create(&environment_) != 0) return false;
  mdb_env_set_mapsize(environment_, kMapBytes);
  MDB_envinfo info;
  MDB_stat layout;
  int fd = -1;
  // Reading past the end of a file that was cut short would crash.
  if (mdb_env_open(environment_, path.c_str(),
                   MDB_NOSUBDIR | MDB_NOSYNC | MDB_NOLOCK, 0600) == 0 &&
      mdb_env_get_fd(environment_, &fd) == 0 &&
      mdb_env_info(environment_, &info) == 0 &&
      mdb_env_stat(environment_, &layout) == 0 &&
      StampOf(fd).value_or(Stamp()).size_bytes >=
          (info.me_last_pgno + 1) * layout.ms_psize) {
    // LMDB leaves this one open across exec, where a step would find it.
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return true;
  }
  mdb_env_close(std::exchange(environment_, nullptr));
  return false;
}

}  // namespace hasrun
